"""Seeing a job through from the command line."""

import threading
import time
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection

from filtering.models import Audit, Evaluation
from hellaswag.errors import WorkbenchError
from hellaswag_site.commands.output import ProgressLine, note
from hellaswag_site.commands.workers import celery_workers
from jobs import control, worker
from jobs.models import Job, Status
from jobs.reports import report


def show_progress(job_id: int, stop: threading.Event) -> None:
    """Draw the job's progress until it ends or `stop` is set."""
    line = ProgressLine()
    while not stop.wait(0.5):
        try:
            current = report(Job.objects.defer("params", "state").get(pk=job_id))
        except DatabaseError:
            connection.close()
            continue
        if not current.job.is_active:
            break
        line.update(current.share, current.message)
    line.clear()
    connection.close()


def see_through(job: Job) -> Job:
    """Wait for Celery's workers if there are any, and otherwise do the work in this process."""
    stop = threading.Event()
    watcher = threading.Thread(target=show_progress, args=(job.pk, stop), daemon=True)
    watcher.start()
    try:
        if celery_workers(most=1):
            while job.is_active:
                control.sweep()
                time.sleep(1)
                job.refresh_from_db(fields=["status"])
        elif settings.REDIS_URL:
            note("No Celery worker answered, so the work is done here.")
        job = worker.finish(job)
    finally:
        stop.set()
        watcher.join()
    if job.status != Status.DONE:
        raise WorkbenchError(
            job.error or f"Job {job.pk} was cancelled. Resume it with: hellaswag resume {job.pk}"
        )
    return job


def see_examined(record: Audit | Evaluation) -> dict[str, Any]:
    """Its result, once its job is done."""
    if record.job:
        see_through(record.job)
        record.refresh_from_db()
    note(f"It is on the site at {record.get_absolute_url()}")
    return dict(record.result or {})
