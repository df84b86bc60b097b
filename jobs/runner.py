"""Running one job: claim it, then compute and commit its steps for as long as the claim holds."""

import logging
import threading
import time
import uuid
from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction
from django.db.models import F
from django.utils import timezone

from hellaswag.errors import DISK_FULL, WorkbenchError, is_disk_full
from hellaswag.progress import Progress
from hellaswag.seeds import derive_seed
from jobs import control
from jobs.models import Job, LogLine, Status
from jobs.steps import KINDS, Commit, Context

logger = logging.getLogger(__name__)

_AWAY = (OperationalError, InterfaceError)  # or busy, which is seldom the job's fault


class _ClaimLostError(BaseException):
    """The job was cancelled or given to another worker. Not an Exception, so no step eats it."""


def run_job(job_id: int) -> bool:
    """Work on the job until it ends or waits. False when it was not there to be claimed."""
    claim = uuid.uuid4()
    claimed = Job.objects.filter(pk=job_id, status=Status.QUEUED).update(
        status=Status.RUNNING,
        claim=claim,
        worker=control.worker_name(),
        heartbeat_at=timezone.now(),
    )
    if not claimed:
        return False
    job = Job.objects.get(pk=job_id)
    heartbeat = _Heartbeat(job, claim)
    heartbeat.start()
    try:
        while job.claim == claim:
            context = Context(job, derive_seed(job.seed, job.step), heartbeat.announce)
            _commit(job, claim, KINDS[job.kind].step(context), heartbeat)
            job.refresh_from_db()
    except _ClaimLostError:
        logger.info("%s was cancelled or taken over.", job)
    except Exception as error:
        if not isinstance(error, WorkbenchError):
            logger.exception("%s failed.", job)
        _give_up_patiently(job, claim, error, heartbeat)
    except BaseException:  # Ctrl-C or a shutdown: another worker can go on at once
        _give_up(job, claim, None, heartbeat)
        raise
    finally:
        heartbeat.stop()
    return True


def _holds(job: Job, claim: uuid.UUID) -> bool:
    return control.lock_family(job).filter(pk=job.pk, claim=claim).exists()


def _give_up_patiently(job: Job, claim: uuid.UUID, error: Exception, beat: "_Heartbeat") -> None:
    """While the database is away, until a sweep would take over anyway."""
    deadline = time.monotonic() + settings.JOB_SILENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            _give_up(job, claim, error, beat)
            return
        except _AWAY:
            connection.close()
            time.sleep(0.5)


@transaction.atomic
def _give_up(job: Job, claim: uuid.UUID, error: Exception | None, beat: "_Heartbeat") -> None:
    if not _holds(job, claim):
        return
    beat.write_log()
    if error is None:
        control.log(job, "Its worker was stopped. The step is queued again.")
        control.requeue(job)
    elif is_disk_full(error):
        control.stop_family(job, Status.FAILED, DISK_FULL)
    elif isinstance(error, _AWAY):
        control.count_crash(
            job, f"The database said: {' '.join(str(error).split())[:300].rstrip('.')}."
        )
    else:
        kind = "" if isinstance(error, WorkbenchError) else f"{type(error).__name__}: "
        control.stop_family(job, Status.FAILED, f"{kind}{error}".replace("\0", "")[:2000])


@transaction.atomic
def _commit(job: Job, claim: uuid.UUID, commit: Commit, beat: "_Heartbeat") -> None:
    if not _holds(job, claim):
        raise _ClaimLostError
    following = commit()
    beat.write_log(following.remarks)
    changes = beat.latest | {"state": following.state, "step": job.step + 1, "crashes": 0}
    changes["heartbeat_at"] = timezone.now()
    if following.shares:
        changes["share"], changes["share_next"] = following.shares
    if following.done:
        changes |= {"status": Status.DONE, "claim": None, "finished_at": timezone.now(), "share": 1}
    elif following.children:
        changes |= {"status": Status.WAITING, "claim": None, "message": ""}
        children = Job.objects.bulk_create(
            Job(
                kind=child.kind,
                queue=KINDS[child.kind].queue,
                scope=job.scope,
                params=child.params,
                seed=child.seed,
                parent=job,
                root_id=job.root_pk,
                born_at_step=job.step + 1,
            )
            for child in following.children
        )
        control.send_after_commit(children)
    Job.objects.filter(pk=job.pk).update(**changes)
    if following.done and not job.parent_id:
        control.log(job, "Done.")
    if following.done and job.parent_id:
        siblings = Job.objects.filter(parent=job.parent_id)
        if not siblings.exclude(status=Status.DONE).exists():
            control.requeue(Job.objects.only("queue").get(pk=job.parent_id), share=F("share_next"))


class _Heartbeat(threading.Thread):
    """Says that the worker lives while a step computes, and learns when the claim is gone."""

    def __init__(self, job: Job, claim: uuid.UUID) -> None:
        super().__init__(daemon=True)
        self._mine, self._root = Job.objects.filter(pk=job.pk, claim=claim), job.root_pk
        self._stopped, self._lost = threading.Event(), threading.Event()
        self._unwritten: list[LogLine] = []
        self.latest: dict[str, Any] = {}

    def write_log(self, remarks: Sequence[str] = ()) -> None:
        lines = self._unwritten + [LogLine(job_id=self._root, text=text) for text in remarks]
        LogLine.objects.bulk_create(lines, batch_size=500)
        self._unwritten = []

    def announce(self, message: str, start: float, end: float) -> Progress:
        if message[:200] != self.latest.get("message"):
            self._unwritten.append(LogLine(job_id=self._root, text=message))

        def report(share: float) -> None:
            if self._lost.is_set():
                raise _ClaimLostError
            self.latest = {"message": message[:200], "share": start + share * (end - start)}

        report(0.0)
        return report

    def run(self) -> None:
        while not self._stopped.wait(settings.JOB_HEARTBEAT_SECONDS):
            try:
                if not self._mine.update(heartbeat_at=timezone.now(), **self.latest):
                    self._lost.set()
            except (DatabaseError, InterfaceError):
                connection.close()  # the next beat reconnects
        connection.close()

    def stop(self) -> None:
        self._stopped.set()
        self.join()
