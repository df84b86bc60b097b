"""A job's progress as people want it, with its children's counted in."""

from dataclasses import dataclass
from statistics import fmean

from jobs.models import Job, Status
from jobs.steps import KINDS


@dataclass(frozen=True)
class Report:
    job: Job
    title: str
    share: float
    message: str


def report(job: Job) -> Report:
    share, message = _progress(job)
    return Report(job, KINDS[job.kind].title, share, message)


def _progress(job: Job) -> tuple[float, str]:
    if job.status in (Status.DONE, Status.RUNNING):
        return job.share, job.message if job.is_active else ""
    children = job.children.filter(born_at_step=job.step).defer("params", "state").order_by("pk")
    # Only a waiting or stopped child can have progress of its children to add.
    parts = [
        (child.share, "") if child.status == Status.QUEUED else _progress(child)
        for child in children
    ]
    idle = job.message or ("Waiting for a worker" if job.is_active else "")
    if not parts:
        return job.share, idle
    shares = [share for share, _ in parts]
    message = next((message for _, message in parts if message), idle)
    return job.share + (job.share_next - job.share) * fmean(shares), message
