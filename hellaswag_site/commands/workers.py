"""The processes that do background work, and whether they are well."""

import os
import signal
import socket
from argparse import Namespace
from contextlib import suppress
from datetime import timedelta

from celery import current_app
from django.conf import settings
from django.utils import timezone
from kombu.exceptions import OperationalError

from hellaswag.errors import WorkbenchError
from hellaswag_site.commands.output import result
from jobs.models import Job, Queue
from jobs.scheduler import last_round, schedule
from jobs.worker import work

SUPERVISOR = "HELLASWAG_SUPERVISOR"  # the process id of the `serve` that started this one
LONGEST_ROUND = timedelta(minutes=5)


def _is_orphaned() -> bool:
    return os.environ.get(SUPERVISOR) not in (None, str(os.getppid()))


def worker(arguments: Namespace) -> None:
    queues = arguments.queues
    if unknown := set(queues) - set(Queue.values):
        raise WorkbenchError(
            f"There is no queue '{min(unknown)}'. Queues: {', '.join(Queue.values)}."
        )
    if settings.REDIS_URL:
        # One job at a time: a model uses every core, or the whole GPU.
        options = ["--concurrency=1", f"--queues={','.join(queues)}", f"-n{os.getpid()}@%h"]
        current_app.worker_main(["--quiet", "worker", "--without-gossip", *options])
        return
    # Like Ctrl-C, so that the job in hand goes straight back to the queue.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        work(Job.objects.filter(queue__in=queues), _is_orphaned)


def scheduler(_arguments: Namespace) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        schedule(_is_orphaned)


def celery_workers(most: int | None = None) -> list[str]:
    """The names of those that answer."""
    try:
        replies = current_app.control.ping(timeout=2, limit=most) if settings.REDIS_URL else []
    except OperationalError:
        return []
    return [name for reply in replies for name in reply]


def health(arguments: Namespace) -> None:
    if arguments.process == "scheduler":
        if (last := last_round()) is None or timezone.now() - last > LONGEST_ROUND:
            raise WorkbenchError("No scheduler has done a whole round lately. See its log.")
    elif not any(name.endswith(f"@{socket.gethostname()}") for name in celery_workers()):
        raise WorkbenchError("No Celery worker on this machine answers.")
    result(arguments, {"healthy": True}, "ok")
