import io
import json
import zipfile

import pytest
import schemathesis
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from django.test import Client
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from dashboard.tokens import create_token
from jobs.models import Job
from tests.apps.helpers import finished, person, plain, vote
from tests.apps.world import api_client
from tests.support import texts
from tests.support.properties import seeded
from workflow.loop import start_validation

DEMO = "/api/v1/projects/demo/"


@pytest.fixture
def api(admin):
    client = api_client(admin)

    def call(path, body=None, method=None, status=None):
        address = path if path.startswith(("/", "http")) else DEMO + path
        send = getattr(client, method or ("get" if body is None else "post"))
        is_json = body is not None and "file" not in body
        response = send(address, body, **{"content_type": "application/json"} if is_json else {})
        assert response.status_code == status if status else response.status_code < 300, (
            response.text
        )
        return response.json() if response.get("Content-Type") == "application/json" else response

    return call


def done(api, job):
    finished(Job.objects.get(pk=job["id"]))
    return api(f"jobs/{job['id']}/")["result"]


def test_from_a_file_to_a_release(api):
    rows = [
        {"Scene": r["context"], "endings": [r["ending"], *"abc"], "label": 0} for r in texts.rows(9)
    ]
    content = "\n".join([*map(json.dumps, rows), "{"]).encode()

    def upload(**options):
        return {
            "file": SimpleUploadedFile("mine.jsonl", content),
            "keep_wrong_endings": True,
        } | options

    api("/api/v1/projects/", {"name": "Demo"})
    assert "expected 'context'" in api("items/preview/", upload(), status=400)["detail"]
    mapped = {"columns": "context=Scene", "skip_bad_rows": True}
    assert api("items/preview/", upload(**mapped))["items"][0]["context"] == rows[0]["Scene"]
    job = api("items/import/", upload(**mapped))
    assert done(api, job)["added"] == 9
    assert "Left out. Line 10" in api(f"jobs/{job['id']}/log/")["results"][-2]["text"]

    api("validation/start/", {"min_votes": 1, "max_votes": 1, "quiz_size": 0})
    policy = api("validation/start/", {"batch_size": 20})["policy"]
    assert (policy["max_votes"], policy["quiz_size"], policy["batch_size"]) == (1, 0, 20)
    for number in range(2):
        showing = api(f"reviews/{number}/")["showing"]
        assert "changed" in api(f"reviews/{number}/drop/", {"showing": 9}, status=400)["detail"]
        api(f"reviews/{number}/approve/", {"showing": showing})
    api("", {"licence": "cc0-1.0"}, "patch")
    version = done(api, api("releases/", {"formats": ["swag"]}))["version"]
    assert api(f"releases/{version}/")["items"] == api("status/")["states"]["approved"] == 2
    archive = zipfile.ZipFile(io.BytesIO(api(f"releases/{version}/files/public/").content))
    assert b"cc0-1.0" in archive.read("README.md")


def test_pages_hold_every_row_once_and_filters_narrow_them(api, project):
    page, numbers = {"next": "items/?limit=7&split=train"}, []
    while page["next"]:
        page = api(page["next"])
        numbers += [item["number"] for item in page["results"]]
    assert numbers == sorted(project.items.filter(split="train").values_list("number", flat=True))
    assert [item["number"] for item in api("items/?q=%2312")["results"]] == [12]
    assert "state" in api("items/?state=lost", status=400)["fields"]


def test_a_story_has_the_scores_that_chose_its_endings_and_its_votes(api, project):
    swapped = project.items.filter(lineups__cause="filter").first()
    *_, last = api(f"items/{swapped.number}/")["lineups"]
    assert all(set(ending["margins"]) == {"ngrams"} for ending in last["endings"])
    assert all(ending["margins"]["ngrams"] > 0 for ending in last["endings"] if ending["is_new"])
    start_validation(project, plain(1))
    item = vote(annotator := person(project, "a"))
    assert api(f"annotators/{annotator.pk}/", {"excluded": True}, "patch")["status"] == "excluded"
    (cast,) = api(f"items/{item.number}/")["showings"][0]["votes"]
    assert (cast["ratings"], cast["standing"]) == ("luuuuu", "excluded")


def test_every_failure_has_one_shape(api, admin, project):
    build = {"preset": "quick"}
    api("runs/build/", build)
    failures = {
        "invalid": api("runs/build/", build | {"drafts": 1}, status=400),
        "busy": api("runs/build/", build | {"drafts": 9}, status=409),
        "not_found": api("nothing/", status=404),
        "method_not_allowed": api("items/", {}, status=405),
        "unauthenticated": Client().get(DEMO).json(),
        "forbidden": Client().post("/api/v1/turn/").json(),
        "unsupported_media_type": api("runs/build/", {"file": "x"}, status=415),
    }
    for code, failure in failures.items():
        assert (failure["code"], list(failure)) == (code, ["code", "detail", "fields"])
    assert list(failures["invalid"]["fields"]) == ["drafts"]
    assert api("releases/", {"unvalidted": True}, status=400)["fields"] == {
        "unvalidted": ["There is no such field."]
    }


def test_a_token_is_shown_once_stored_as_a_digest_and_revoked(admin, client):
    client.force_login(admin)
    secret = client.post("/account/", {"action": "token", "name": "CI"}).context["secret"]
    assert secret not in client.get("/account/").text + str(admin.tokens.values())
    program = Client(headers={"Authorization": f"Bearer {secret}"})
    (token,) = program.get("/api/v1/tokens/").json()["results"]
    assert program.get("/").status_code == 302
    client.post("/account/", {"revoke": token["id"]})
    assert program.get("/api/v1/tokens/").status_code == 401


def test_the_schema_is_valid_and_the_reference_lists_all_of_it(client, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")
    page = client.get("/api/v1/").text
    assert all(path in page for path in client.get("/api/v1/openapi.json").json()["paths"])


@pytest.mark.parametrize("examples", [2, pytest.param(25, marks=pytest.mark.slow)])
def test_schemathesis_finds_no_server_error_and_no_mismatch(world, client, request, examples):
    for signal in (request_started, request_finished):  # as Django's own test client does
        signal.disconnect(close_old_connections)
        request.addfinalizer(lambda signal=signal: signal.connect(close_old_connections))
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", WSGIHandler())
    headers = {"Authorization": f"Bearer {create_token(world.admin, 'Schemathesis')}"}
    wanted = [
        checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    answered = set()

    def check(operation, mode):
        @settings(seeded, max_examples=examples, phases=[Phase.generate])
        @given(operation.as_strategy(mode), st.integers(0, 4))
        def run(case, dice):
            known = world.values | {"id": world.keys.get(operation.tags[0])}
            for name in case.path_parameters or ():
                if dice < 4:  # random ids alone would find little but 404
                    case.path_parameters[name] = known[name]
            with transaction.atomic():
                response = case.call_and_validate(headers=headers, checks=wanted)
                transaction.set_rollback(True)
            answered.update([operation.label] * (response.status_code < 300))

        run()

    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in operations:
        check(operation, GenerationMode.POSITIVE)
        if operation.body or operation.query:
            check(operation, GenerationMode.NEGATIVE)
    assert {one.label for one in operations if one.method == "get"} <= answered
