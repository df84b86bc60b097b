"""A rehearsal runs in a process of its own, with a scratch database and none of the real keys."""

import json
import os
import signal
import subprocess
import sys
import threading
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from waitress import create_server

from annotation.crowds import webhooks
from annotation.crowds.standins.mturk import MTurkStandIn
from annotation.crowds.standins.prolific import ProlificStandIn
from annotation.crowds.standins.server import StandIn
from annotation.models import Recruitment
from corpus.projects import get_project
from dashboard.accounts import ensure_admin, sign_in_path
from hellaswag import money
from hellaswag.errors import WorkbenchError
from hellaswag_site.commands.output import note, result
from hellaswag_site.wsgi import application
from jobs.models import Job
from jobs.scheduler import schedule
from jobs.worker import work
from workflow.rehearsal import copying, study

ITEMS = 80
_COPY = "HELLASWAG_REHEARSAL_COPY"  # names a file, and is set only for the scratch process
_WITHHELD = (
    *("MTURK_", "PROLIFIC_", "AWS_", "DJANGO_", "EMAIL_", "PROMETHEUS_"),
    *("PUBLIC_URL", "FILES_URL", "ALLOWED_HOSTS", "SECRET_KEY"),
)


def rehearse(arguments: Namespace) -> None:
    if _COPY in os.environ:
        _rehearse_here(arguments, json.loads(Path(os.environ[_COPY]).read_text()))
        return
    described = copying.describe(get_project(arguments.project), ITEMS)
    with TemporaryDirectory(prefix="hellaswag-rehearsal-") as home:
        copy = Path(home) / "project.json"
        copy.write_text(json.dumps(described))
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_WITHHELD)}
        environment |= {"HELLASWAG_HOME": home, "DATABASE_URL": "", "REDIS_URL": ""}
        environment |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_PROXY": "*", "no_proxy": "*"}
        environment[_COPY] = str(copy)
        options = [f"--crowd={arguments.crowd}", f"--sittings={arguments.sittings}"]
        options += ["--json"] * arguments.json + ["--walk"] * arguments.walk
        command = [sys.executable, "-m", "hellaswag_site", "rehearse", "--project=rehearsal"]
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with subprocess.Popen([*command, *options], env=environment) as child:
            try:
                child.wait()
            except KeyboardInterrupt:
                child.terminate()
                if not arguments.walk:
                    raise
                return
    if child.returncode:
        sys.exit(child.returncode)


def _rehearse_here(arguments: Namespace, copy: dict[str, Any]) -> None:
    site = create_server(application, host="127.0.0.1", port=0)
    threading.Thread(target=site.run, daemon=True).start()
    kind = ProlificStandIn if arguments.crowd == "prolific" else MTurkStandIn
    with kind().serving() as stand_in:
        _point_at(stand_in, f"http://127.0.0.1:{site.effective_port}")
        admin = ensure_admin()
        recruitment = study.launch(
            copying.restore(copy), arguments.crowd, admin, arguments.sittings
        )
        if arguments.crowd == "prolific":
            webhooks.subscribe()
        if arguments.walk:
            _walk(stand_in, recruitment, admin)
            return
        note(f"Rehearsing on {len(copy['items'])} items, against a stand-in that often fails.")
        found = study.run(recruitment, stand_in, arguments.sittings, admin)
    spent, budget = (money.show(found[key], found["currency"]) for key in ("spent", "budget"))
    result(
        arguments,
        found,
        "{arrived} simulated workers came, and cast {votes} simulated votes that count. Calls "
        "failed {faults} times.\nBy the stand-in's ledger, {finished} sittings were finished, "
        "{paid} paid and {paid_twice} paid twice.\n".format_map(found)
        + f"With fees and {found['bonuses']} bonuses, that is {spent} of a budget of {budget}.",
    )
    if found["paid_twice"] or found["unpaid"] or found["spent"] > found["budget"]:
        raise WorkbenchError("The ledger shows a fault. Do not launch a paid crowd.")


def _point_at(stand_in: StandIn, site: str) -> None:
    pace = {"CROWD_POLL_SECONDS": 1, "CROWD_SETTLE_SECONDS": 0.1, "CROWD_BACKOFF_SECONDS": 0.01}
    # A browser keeps cookies by host and not by port, so the real site's must not be replaced.
    cookies = {"SESSION_COOKIE_NAME": "rehearsal", "CSRF_COOKIE_NAME": "rehearsal_csrf"}
    for name, value in (stand_in.settings() | pace | cookies | {"PUBLIC_URL": site}).items():
        setattr(settings, name, value)


def _walk(stand_in: StandIn, recruitment: Recruitment, admin: User) -> None:
    print(f"Be a worker at\n\n    {stand_in.address}/\n")
    print(f"Watch as the admin of the scratch copy at\n\n    {settings.PUBLIC_URL}", end="")
    print(f"{sign_in_path(admin)}\n\nIts crowd is at {recruitment.get_absolute_url()}")
    print("Ctrl-C ends the rehearsal, and throws the copy away.", flush=True)
    parent = os.getppid()
    threading.Thread(target=schedule, args=(lambda: False,), daemon=True).start()
    try:
        work(Job.objects.all(), lambda: os.getppid() != parent)
    except KeyboardInterrupt:
        return
