"""Starting, cancelling, retrying and rescuing jobs.

Every change to a family of jobs first locks the family's root, so changes never interleave.
"""

import logging
import os
import socket
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import redis
from celery import current_app
from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from kombu.exceptions import OperationalError

from hellaswag.errors import WorkbenchError
from jobs.models import ACTIVE, STOPPED, Job, LogLine, Status
from jobs.steps import KINDS

logger = logging.getLogger(__name__)

MAX_CRASHES = 5


class BusyError(WorkbenchError):
    def __init__(self, scope: str, lock: str) -> None:
        holder = Job.objects.filter(scope=scope, lock=lock, status__in=ACTIVE).only("kind").first()
        super().__init__(
            f"The project's {holder} is unfinished. Let it finish (`hellaswag resume "
            f"{holder.pk}`, if no worker is running), or cancel it "
            f"(`hellaswag cancel {holder.pk}`)."
            if holder
            else "Another job was working on this project. Try again."
        )


@transaction.atomic
def start(kind: str, scope: str, params: dict[str, Any], seed: int, lock: str = "") -> Job:
    try:
        with transaction.atomic():
            job = Job.objects.create(
                kind=kind, queue=KINDS[kind].queue, scope=scope, params=params, seed=seed, lock=lock
            )
    except IntegrityError:
        raise BusyError(scope, lock) from None
    log(job, "Queued.")
    send_after_commit([job])
    return job


def roots(scope: str) -> QuerySet[Job]:
    """The jobs that people started, without their bulky inputs."""
    return Job.objects.filter(scope=scope, parent=None).defer("params", "state")


def log(job: Job, text: str) -> None:
    LogLine.objects.create(job_id=job.root_pk, text=text)


def lock_family(job: Job) -> QuerySet[Job]:
    Job.objects.select_for_update(no_key=True).only("pk").get(pk=job.root_pk)
    return family(job)


def family(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(Q(pk=job.root_pk) | Q(root=job.root_pk))


@transaction.atomic
def cancel(job: Job) -> None:
    """Stop the job's whole family. Finished steps are kept, and `retry` goes on from them."""
    stop_family(job, Status.CANCELLED)


def stop_family(job: Job, status: Status, error: str = "") -> None:
    active = lock_family(job).filter(status__in=ACTIVE)
    if active.update(status=status, error=error, claim=None, finished_at=timezone.now()):
        log(job, f"{status.label}. {error}".strip())


@transaction.atomic
def retry(job: Job) -> None:
    stopped = lock_family(job).filter(status__in=STOPPED)
    later = Job.objects.filter(scope=job.scope, lock=job.lock, pk__gt=job.pk).exclude(lock="")
    if stopped.exists() and (successor := later.only("kind").first()):
        raise WorkbenchError(
            f"The {job} cannot go on: {successor} has started since, and may have changed what it "
            "worked on. Start it afresh."
        )
    parents = set(stopped.values_list("parent", flat=True))
    leaves = list(stopped.exclude(pk__in=parents - {None}).only("queue"))
    try:
        with transaction.atomic():
            stopped.update(status=Status.WAITING, error="", crashes=0, finished_at=None)
    except IntegrityError:
        raise BusyError(job.scope, job.lock) from None
    for leaf in leaves:
        requeue(leaf)
    if leaves:
        log(job, "Resumed.")


def requeue(job: Job, **changes: Any) -> None:
    Job.objects.filter(pk=job.pk).update(status=Status.QUEUED, claim=None, sent_at=None, **changes)
    send_after_commit([job])


def send_after_commit(jobs: Sequence[Job]) -> None:
    if settings.REDIS_URL:
        transaction.on_commit(lambda: _send(jobs), robust=True)


def _send(jobs: Sequence[Job]) -> None:
    for job in jobs:
        try:
            current_app.send_task("jobs.run", [job.pk], queue=job.queue, retry=False)
        except OperationalError as error:
            logger.warning("Redis is unreachable (%s); a sweep will send job %s.", error, job.pk)
            return
        Job.objects.filter(pk=job.pk).update(sent_at=timezone.now())


def worker_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def sweep() -> None:
    """Requeue jobs whose worker died or fell silent, and resend those whose message was lost."""
    long_ago = timezone.now() - timedelta(seconds=settings.JOB_SILENCE_SECONDS)
    for job in Job.objects.filter(status=Status.RUNNING).defer("params", "state"):
        if (job.heartbeat_at and job.heartbeat_at < long_ago) or _has_exited(job.worker):
            _rescue(job)
    if settings.REDIS_URL:
        queued = Job.objects.filter(status=Status.QUEUED).only("queue")
        _send(list(queued.filter(sent_at=None)))
        overdue = queued.filter(sent_at__lt=long_ago)
        for queue in set(overdue.values_list("queue", flat=True)):
            if _is_empty(queue):  # behind a long queue, a message is late and not lost
                _send(list(overdue.filter(queue=queue)))


def _is_empty(queue: str) -> bool:
    try:
        with redis.Redis.from_url(settings.REDIS_URL, socket_timeout=2) as broker:
            return not broker.llen(queue)
    except redis.RedisError:
        return False


@transaction.atomic
def _rescue(job: Job) -> None:
    # A worker that holds the lock is in a long commit, where its heartbeat has to wait.
    root = Job.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=job.root_pk)
    unchanged = Job.objects.filter(pk=job.pk, claim=job.claim, heartbeat_at=job.heartbeat_at)
    if root.values_list("pk") and unchanged.exists():
        count_crash(job, "Its worker died, and may have run out of memory.")


def count_crash(job: Job, cause: str) -> None:
    """Queue the step again, up to a limit. The caller holds the family."""
    logger.warning("%s was interrupted. %s", job, cause)
    if job.crashes + 1 < MAX_CRASHES:
        log(job, f"{cause} The step is queued again.")
        requeue(job, crashes=job.crashes + 1)
    else:
        advice = "Check the worker's log, then resume the job."
        stop_family(job, Status.FAILED, f"One step failed {MAX_CRASHES} times. {cause} {advice}")


def _has_exited(worker: str) -> bool:
    """Spares the wait for a heartbeat. A wrong yes costs one step's work, and nothing else."""
    host, _, pid = worker.rpartition(":")
    if host != socket.gethostname() or os.name != "posix":
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
