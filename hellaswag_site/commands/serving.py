"""The site and its workers as one command."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from argparse import Namespace

from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection, transaction
from waitress import create_server

from corpus.models import Project
from dashboard.accounts import ensure_admin, sign_in_path
from hellaswag.errors import WorkbenchError
from hellaswag_site.commands.following import show_progress
from hellaswag_site.commands.output import note
from hellaswag_site.commands.workers import SUPERVISOR
from hellaswag_site.wsgi import application
from jobs.models import Job, Status
from workflow.builds import latest_build
from workflow.sample import start_sample

# Two workers, so that a release or a payment never waits for hours behind a model.
HELPERS = ("worker --queues=gpu", "worker --queues=cpu,crowd", "scheduler")


def serve(arguments: Namespace) -> None:
    try:
        server = create_server(
            application,
            host="127.0.0.1",
            port=arguments.port,
            threads=8,
            max_request_body_size=2**31,
            clear_untrusted_proxy_headers=not settings.DEPLOYED,  # only a proxy reaches loopback
        )
    except OSError as error:
        raise WorkbenchError(
            f"Port {arguments.port} cannot be used ({error.strerror}). Choose another with --port."
        ) from error
    site = settings.PUBLIC_URL or f"http://127.0.0.1:{server.effective_port}"
    with transaction.atomic():
        if not (arguments.no_sample or User.objects.exists() or Project.objects.exists()):
            start_sample()
        admin = ensure_admin()
    threading.Thread(target=server.run, daemon=True).start()
    print(f"HellaSwag Workbench is at {site}, with its data in {settings.HOME}")
    print(f"This link signs you in as {admin}, once:\n\n    {site}{sign_in_path(admin)}\n")
    print("Ctrl-C stops everything.", flush=True)

    # A shell starts background commands with Ctrl-C ignored, and these must always stop us.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    stop = threading.Event()
    sample = Project.objects.filter(slug="sample").first()
    if sample and (job := latest_build(sample)) and job.status != Status.DONE:
        threading.Thread(target=_follow_sample, args=(job, site, stop), daemon=True).start()
    connection.close()
    workers: dict[str, subprocess.Popen[bytes]] = {}
    try:
        while True:
            for command in () if arguments.no_worker else HELPERS:
                if command not in workers or workers[command].poll() is not None:
                    workers[command] = _start_worker(command, workers.get(command))
            time.sleep(1)
    except KeyboardInterrupt:
        note("\nStopping. Unfinished jobs go on at the next start.")
    finally:
        stop.set()
        _stop_workers(list(workers.values()))


def _follow_sample(job: Job, site: str, stop: threading.Event) -> None:
    if job.is_active:
        note("Building the sample project. Its first tasks open when filtering ends.")
        show_progress(job.pk, stop)
        job.refresh_from_db()
    if job.status == Status.DONE:
        note(f"The sample is ready. Rate it at {site}/projects/sample/rate/")
    elif job.status == Status.FAILED:
        note(f"The sample was not built. {job.error}\nThen press Resume at {site}/projects/sample/")


def _start_worker(command: str, dead: subprocess.Popen[bytes] | None) -> subprocess.Popen[bytes]:
    if dead:
        note(f"`{command}` ended with status {dead.returncode}. Starting another.")
        _signal_group(dead, signal.SIGKILL)
    return subprocess.Popen(
        [sys.executable, "-m", "hellaswag_site", *command.split()],
        env=os.environ | {SUPERVISOR: str(os.getpid())},
        stdin=subprocess.DEVNULL,
        start_new_session=True,  # its own group, so that Celery's children can be stopped with it
    )


def _stop_workers(workers: list[subprocess.Popen[bytes]]) -> None:
    for worker in workers:
        _signal_group(worker, signal.SIGTERM)
    for worker in workers:
        with contextlib.suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            worker.wait(4)
        _signal_group(worker, signal.SIGKILL)
        worker.wait()


def _signal_group(worker: subprocess.Popen[bytes], number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(worker.pid, number)
