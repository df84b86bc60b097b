FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 HELLASWAG_HOME=/data HF_HOME=/models HF_HUB_DISABLE_TELEMETRY=1

# On its own, so that a change to the code does not download torch again.
COPY requirements.txt /src/
RUN pip install --no-cache-dir -r /src/requirements.txt
COPY . /src/
RUN pip install --no-cache-dir --no-deps /src \
    && useradd --uid 1000 --create-home workbench \
    && install -d -o workbench -g workbench -m 700 /data /models

USER workbench
WORKDIR /home/workbench
CMD ["hellaswag", "--help"]
