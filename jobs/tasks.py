"""Celery's door to the same function that the polling worker uses."""

from celery import shared_task
from django.db import connection

from jobs.runner import run_job


def _run(job_id: int) -> None:
    try:
        run_job(job_id)
    finally:
        connection.close()  # an idle one would not notice a restart of the database


run = shared_task(name="jobs.run")(_run)
