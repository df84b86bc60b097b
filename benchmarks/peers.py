"""The same rating job in Label Studio and in Potato, each kept offline and on loopback."""

import json
import os
import re
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchmarks.common import timed, yardstick
from benchmarks.load import ANNOTATORS, Browser, Cycle, cycles_a_second
from benchmarks.services import free_port, postgres, running

LABEL_STUDIO, POTATO = "label-studio==1.23.2", "potato-annotation==2.12.1"
_QUESTIONS = {f"r{n}": ["likely", "unlikely", "gibberish"] for n in range(6)}
_QUESTIONS["best"] = [str(n) for n in range(1, 7)]

_SIGN_IN = """
import json, sys, django
django.setup()
from django.core.management import call_command
from django.test import Client
from organizations.models import Organization
from users.models import User
call_command("migrate", verbosity=0)
users = [User.objects.create_user(f"{n}@example.org", None) for n in range(int(sys.argv[1]))]
team = Organization.create_organization(created_by=users[0], title="Benchmark")
sessions = []
for user in users:
    team.add_user(user)
    user.active_organization = team
    user.save()
    client = Client()
    client.force_login(user)
    session = client.session
    session["last_login"] = __import__("time").time()
    session.save()
    sessions.append(session.session_key)
print(json.dumps(sessions))
"""


def _texts(row: dict[str, Any]) -> dict[str, str]:
    return {"context": row["ctx"]} | {f"e{n}": text for n, text in enumerate(row["endings"][:6])}


def _labelling_page() -> str:
    texts = "".join(
        f'<Text name="{n}" value="${n}"/>' for n in ("context", *(f"e{n}" for n in range(6)))
    )
    questions = "".join(
        f'<Choices name="{name}" toName="context">'
        + "".join(f'<Choice value="{option}"/>' for option in options)
        + "</Choices>"
        for name, options in _QUESTIONS.items()
    )
    return f"<View>{texts}{questions}</View>"


@contextmanager
def _label_studio(
    rows: list[dict[str, Any]], folder: Path
) -> Iterator[tuple[list[Browser], int, str, float]]:
    """Yields signed-in browsers, the project's id, the database, and the seconds of the import."""
    programs, port = yardstick(LABEL_STUDIO), free_port()
    (package,) = programs.parent.glob("lib/*/site-packages/label_studio")
    with postgres() as url:
        environment = os.environ | {
            "PYTHONPATH": str(package),
            "DJANGO_SETTINGS_MODULE": "core.settings.label_studio",
            "DJANGO_DB": "default",
            "POSTGRE_NAME": "postgres",
            "POSTGRE_USER": "tester",
            "POSTGRE_HOST": "127.0.0.1",
            "POSTGRE_PORT": str(urlsplit(url).port),
            "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
            "COLLECT_ANALYTICS": "false",
            "LATEST_VERSION_CHECK": "false",
            "FEATURE_FLAGS_OFFLINE": "true",
            "SENTRY_DSN": "",
            "FRONTEND_SENTRY_DSN": "",
            "AWS_EC2_METADATA_DISABLED": "true",
            "DEBUG": "false",
            "LOG_LEVEL": "ERROR",
        }
        script = [str(programs / "python"), "-c", _SIGN_IN, str(ANNOTATORS)]
        sessions = subprocess.check_output(script, env=environment, cwd=folder).splitlines()[-1]
        browsers = [Browser(port) for _ in range(ANNOTATORS)]
        for browser, session in zip(browsers, json.loads(sessions), strict=True):
            browser.cookies["sessionid"] = session
        server = [str(programs / "gunicorn"), "-w2", "-t300", f"-b127.0.0.1:{port}"]
        with running(
            [*server, "django.core.wsgi:get_wsgi_application()"], folder, environment, port
        ):
            settings = {
                "title": "Rate",
                "label_config": _labelling_page(),
                "maximum_annotations": 3,
            }
            project = json.loads(browsers[0].send("/api/projects/", settings))["id"]
            address, tasks = f"/api/projects/{project}/import", [*map(_texts, rows)]
            reply, seconds = timed(lambda: browsers[0].send(address, tasks))
            if json.loads(reply)["task_count"] != len(rows):
                raise RuntimeError(f"Label Studio did not import every row: {reply[:300]}")
            yield browsers, project, url, seconds


def label_studio_import(rows: list[dict[str, Any]], folder: Path) -> float:
    with _label_studio(rows, folder) as (*_, seconds):
        return seconds


def label_studio(rows: list[dict[str, Any]], folder: Path) -> float:
    with _label_studio(rows, folder) as (browsers, project, url, _):
        subprocess.run(["psql", "-qc", "VACUUM ANALYZE", url], check=True)
        result = [
            {
                "from_name": n,
                "to_name": "context",
                "type": "choices",
                "value": {"choices": o[:1]},
            }
            for n, o in _QUESTIONS.items()
        ]

        def annotator(browser: Browser) -> Cycle:
            def cycle() -> None:
                task = json.loads(browser.send(f"/api/projects/{project}/next/"))
                unique = task.get("unique_lock_id") or str(uuid.uuid4())
                answer = {"result": result, "lead_time": 40, "unique_id": unique}
                browser.send(f"/api/tasks/{task['id']}/annotations/", answer)

            return cycle

        return sum(cycles_a_second([*map(annotator, browsers)]))


def potato(rows: list[dict[str, Any]], folder: Path) -> float:
    programs, port = yardstick(POTATO), free_port()
    items = ({"id": str(n), "text": "\n".join(_texts(r).values())} for n, r in enumerate(rows))
    (folder / "items.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    settings = {
        "annotation_task_name": "Rate",
        "task_dir": ".",
        "output_annotation_dir": "answers",
        "data_files": ["items.jsonl"],
        "item_properties": {"id_key": "id", "text_key": "text"},
        "num_annotators_per_item": 3,
        "user_config": {"allow_all_users": True},
        "annotation_schemes": [
            {"annotation_type": "radio", "name": name, "description": name, "labels": options}
            for name, options in _QUESTIONS.items()
        ],
    }
    (folder / "config.yaml").write_text(json.dumps(settings))
    answer = {f"{name}:{options[0]}": options[0] for name, options in _QUESTIONS.items()}

    def annotator(number: int) -> Cycle:
        browser, seen = Browser(port, X_Potato_Navigation="1"), set()
        browser.send("/register", {"email": f"a{number}", "pass": "long and unusual"}, form=True)

        def cycle() -> None:
            found = re.search(r'id="instance_id"[^>]*value="(\d+)"', browser.send("/annotate"))
            if found is None or found[1] in seen:
                raise RuntimeError("Potato gave no new task.")
            seen.add(found[1])
            browser.send("/updateinstance", {"instance_id": found[1], "annotations": answer})
            browser.send("/annotate", {"action": "next_instance"})

        return cycle

    command = [
        str(programs / "potato"),
        "start",
        "config.yaml",
        "-p",
        str(port),
        "--host",
        "127.0.0.1",
    ]
    environment = os.environ | {"AWS_EC2_METADATA_DISABLED": "true", "HF_HUB_OFFLINE": "1"}
    with running(command, folder, environment, port):
        return sum(cycles_a_second([*map(annotator, range(ANNOTATORS))]))
