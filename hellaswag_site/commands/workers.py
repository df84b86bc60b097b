import os
import signal
from argparse import Namespace
from tempfile import TemporaryDirectory

from celery import current_app
from django.conf import settings

from hellaswag.errors import WorkbenchError
from jobs.models import Job, Queue
from jobs.worker import work

SUPERVISOR = "HELLASWAG_SUPERVISOR"  # the process id of the `serve` that started this worker


def worker(arguments: Namespace) -> None:
    queues = arguments.queues
    if unknown := set(queues) - set(Queue.values):
        raise WorkbenchError(
            f"There is no queue '{min(unknown)}'. Queues: {', '.join(Queue.values)}."
        )
    if settings.REDIS_URL:
        _run_celery(queues)
        return
    # Like Ctrl-C, so that the job in hand goes straight back to the queue.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    supervisor = os.environ.get(SUPERVISOR)
    try:
        work(
            Job.objects.filter(queue__in=queues),
            lambda: supervisor not in (None, str(os.getppid())),
            chores=Queue.CPU in queues,
        )
    except KeyboardInterrupt:
        return


def _run_celery(queues: tuple[str, ...]) -> None:
    # One job at a time: a model uses every core, or the whole GPU.
    options = ["--concurrency=1", f"--queues={','.join(queues)}", f"--hostname={os.getpid()}@%h"]
    with TemporaryDirectory() as folder:
        if Queue.CPU in queues:  # sweeps are harmless in any number, so no lone scheduler is needed
            options += ["--beat", f"--schedule={folder}/beat"]
        current_app.worker_main(["--quiet", "worker", "--loglevel=WARNING", *options])
