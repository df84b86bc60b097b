import re

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.test import Client
from django.urls import reverse

from annotation.models import Lease, Vote
from corpus.models import Member, Project
from corpus.projects import create_project
from dashboard.accounts import add_member, ensure_admin, sign_in_path
from hellaswag_site import urls
from jobs.models import Job
from tests.apps.helpers import finished
from workflow.loop import Policy, start_validation
from workflow.releases import start_release
from workflow.simulation import simulate

NEXT_TASK = "/api/v1/projects/demo/next-task/"


def signed_in(project, role, name=None):
    user = User.objects.create_user(name or role)
    Member.objects.create(project=project, user=user, role=role)
    client = Client()
    client.force_login(user)
    return client


def post(client, body=None):
    return client.post(NEXT_TASK, body or {}, content_type="application/json")


def test_the_models_and_their_migrations_agree():
    call_command("makemigrations", "--check", "--dry-run")


def test_every_project_route_but_rating_is_for_owners_alone(project):
    finished(start_release(project, unvalidated=True))
    owner, annotator = signed_in(project, "owner"), signed_in(project, "annotator")
    outsider = signed_in(create_project("Other"), "owner", "outsider")
    values = {
        "version": 1,
        "part": "private",
        "job_id": Job.objects.earliest("pk").pk,
        "member_id": 0,
    }
    for route in urls._project:
        address = reverse(
            route.name, kwargs={"slug": "demo"} | {k: values[k] for k in route.pattern.converters}
        )
        assert Client().post(address).url.startswith("/sign-in/")
        assert outsider.post(address).status_code == 404
        assert annotator.post(address).status_code == (200 if route.name == "rate" else 404)
        assert owner.post(address).status_code in (200, 302)
    assert [post(client).status_code for client in (Client(), outsider, annotator)] == [
        403,
        404,
        200,
    ]
    assert annotator.get("/new/").status_code == 403
    assert "items" not in annotator.get("/").text


def test_a_task_says_nothing_of_which_ending_is_true(project):
    start_validation(project, Policy())
    task = post(signed_in(project, "annotator")).json()["task"]
    lease = Lease.objects.get()
    item = lease.showing.item
    assert task == {
        "token": str(lease.token),
        "category": item.category,
        "context": item.context,
        "opening": "",
        "endings": [item.endings.get(pk=pk).text for pk in lease.order],
    }


def test_one_request_stores_an_answer_and_brings_the_next_batch(project):
    start_validation(project, Policy(votes_per_item=1, batch_size=1))
    client = signed_in(project, "annotator")
    first = post(client).json()["task"]
    given = {"token": first["token"], "ratings": ["unlikely"] * 6, "best": 0, "second": 0}
    assert "must be different" in post(client, {"answer": given}).json()["detail"]
    assert post(client, {"answer": {"token": "x"}}).status_code == 400
    true = first["endings"].index(Lease.objects.get().showing.item.true_ending)
    replies = [
        post(client, {"answer": given | {"best": true, "second": (true + 1) % 6}}).json()
        for _ in "ab"
    ]
    assert replies[0] == replies[1]
    assert replies[0]["task"]["context"] != first["context"]
    assert replies[0]["answered"] == Vote.objects.count() == 1


def test_someone_who_has_run_out_gets_a_new_batch_while_others_lag(project):
    start_validation(project, Policy(votes_per_item=2, batch_size=2, target=4))
    client = signed_in(project, "annotator")
    reply = post(client).json()
    while task := reply["task"]:
        given = {"token": task["token"], "ratings": ["likely"] * 6, "best": 0, "second": 1}
        reply = post(client, {"answer": given}).json()
    assert reply["answered"] == 4
    assert "need other people" in reply["idle"]


def test_the_sign_in_link_works_once_and_there_is_no_default_password(client):
    admin = ensure_admin()
    path = sign_in_path(admin)
    assert not admin.has_usable_password()
    assert client.get(path[:-2] + "/").status_code == 403
    assert "New project" in client.get(path, follow=True).text
    assert Client().get(path).status_code == 403


def test_an_invitation_sets_a_password_but_never_for_an_existing_account(project, client):
    path = add_member(project, "rater", "annotator")
    form = client.get(path).url
    page = client.post(
        form,
        {"new_password1": "long and unusual", "new_password2": "long and unusual"},
        follow=True,
    )
    assert "/projects/demo/rate/" in page.text
    assert "no longer works" in Client().get(path, follow=True).text
    assert add_member(project, "ADMIN", "annotator") is None


def test_a_malformed_upload_names_the_line_and_stores_nothing(admin, client):
    client.force_login(admin)
    upload = SimpleUploadedFile("mine.csv", b"context,ending\na,b\nc,\n")
    page = client.post("/new/", {"name": "Mine", "file": upload, "ending_sentences": 1})
    assert "mine.csv: Line 3: &#x27;ending&#x27; is empty. Nothing was stored." in page.text
    assert not Project.objects.exists()


@pytest.mark.parametrize("folder", ["/etc", "../models", "tests"])
def test_an_owner_cannot_name_a_folder_as_a_model(imported, folder):
    owner = signed_in(imported(), "owner")
    page = owner.post("/projects/demo/build/", {"preset": "quick", "generator": folder})
    assert "Only an admin may name a folder" in page.text
    assert not Job.objects.exists()


def test_a_build_can_be_estimated_started_cancelled_and_resumed(imported):
    owner = signed_in(imported(), "owner")
    assert (
        "This should take"
        in owner.post("/projects/demo/build/", {"preset": "paper", "estimate": ""}).text
    )
    assert not Job.objects.exists()
    page = owner.post("/projects/demo/build/", {"preset": "quick"}, follow=True)
    for action, status in (("cancel", "cancelled"), ("resume", "queued")):
        page = owner.post(re.search(f'action="([^"]+/{action}/)"', page.text)[1], follow=True)
        assert Job.objects.get().status == status


def test_the_overview_calls_simulated_votes_simulated_and_text_stays_text(project):
    project.items.update(context="<script>alert(1)</script>")
    simulate(project, Policy(retrain_every=40), finished)
    owner = signed_in(project, "owner")
    overview = owner.get("/projects/demo/").text
    assert "<dt>Simulated votes</dt>" in overview
    assert "not how hard the benchmark is" in overview
    assert "&lt;script&gt;alert" in owner.get("/projects/demo/items/?state=approved").text
