import os

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hellaswag_site.settings")

app = Celery("hellaswag")
app.set_default()  # for every thread, not only the one that imports this
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(["jobs"])


def _leave_logging_to_django(**_: object) -> None:
    """Celery sets up none of its own once this signal has a receiver."""


signals.setup_logging.connect(_leave_logging_to_django)
