"""The worker that needs no broker: it polls the database."""

import logging
import time
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, connection
from django.db.models import QuerySet

from jobs import control
from jobs.models import Job, Status
from jobs.runner import run_job

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.3


def run_next(jobs: QuerySet[Job]) -> bool:
    """Run the oldest queued job among `jobs`, if one can be claimed."""
    queued = jobs.filter(status=Status.QUEUED).order_by("pk").values_list("pk", flat=True)
    return any(run_job(job_id) for job_id in queued[:10])


def work(jobs: QuerySet[Job], until: Callable[[], bool]) -> None:
    while True:
        try:
            if until():
                return
            control.sweep()
            if run_next(jobs):
                continue
        except (OperationalError, InterfaceError) as error:
            logger.warning("The database is unreachable: %s", error)
            connection.close()
            time.sleep(2)
        time.sleep(POLL_SECONDS)


def finish(job: Job) -> Job:
    """Work on the job's family in this process, beside any other worker, until it ends."""

    def ended() -> bool:
        job.refresh_from_db(fields=["status"])
        return not job.is_active

    work(control.family(job), ended)
    job.refresh_from_db()
    return job
