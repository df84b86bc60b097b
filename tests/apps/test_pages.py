import random
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils.html import escape

from annotation import checks
from annotation.models import Lease, Vote
from corpus.models import Member, Project
from dashboard.accounts import add_member, ensure_admin, sign_in_path
from hellaswag.formats.card import write_card
from hellaswag.votes.agreement import describe_agreement
from hellaswag_site.commands.inspecting import describe
from jobs.models import Job
from tests.apps.helpers import finished, person, plain, signed_in, vote
from workflow.loop import Policy, start_validation
from workflow.releases import start_release
from workflow.simulation import simulate
from workflow.status import project_status


def post(client, body=None):
    if not hasattr(client, "token"):
        client.token = re.search('data-pass="(.+?)"', client.get("/projects/demo/rate/").text)[1]
    return Client().post(
        "/api/v1/turn/",
        body or {"consent": True},
        content_type="application/json",
        headers={"Authorization": f"Bearer {client.token}"},
    )


def test_the_models_and_their_migrations_agree():
    call_command("makemigrations", "--check", "--dry-run")


def test_a_pass_dies_with_its_membership_and_cannot_be_altered(project):
    start_validation(project, plain())
    client = signed_in(project, "annotator")
    assert post(client).status_code == 200
    genuine, client.token = client.token, f"1{client.token}"
    assert post(client).status_code == 403
    client.token = genuine
    Member.objects.all().delete()
    assert post(client).status_code == 403


def test_no_task_comes_before_consent_and_the_text_agreed_to_is_kept(project):
    start_validation(project, plain())
    owner, client = signed_in(project, "owner"), signed_in(project, "annotator")
    owner.post("/projects/demo/guidance/", {"consent": "First terms.", "instructions": "Rate."})
    assert "First terms." in client.get("/projects/demo/rate/").text
    assert post(client, {"consent": False}).json()["task"] is None
    assert post(client).json()["task"]
    owner.post("/projects/demo/guidance/", {"consent": "Other terms.", "instructions": "Rate."})
    post(client)
    assert project.annotators.get().consented_to == "First terms."


def honestly(task):
    true = Lease.objects.get(token=task["token"]).order.index(0)
    ratings = ["likely" if place == true else "unlikely" for place in range(6)]
    return {"token": task["token"], "ratings": ratings, "best": true, "second": (true + 1) % 6}


def test_a_response_says_nothing_of_the_true_ending_or_of_being_a_check(project):
    start_validation(project, plain(check_every=3, batch_size=60))
    client, shapes = signed_in(project, "annotator"), {}
    response = post(client)
    for answered in range(9):
        task = response.json()["task"]
        lease = Lease.objects.get(token=task["token"])
        item = project.items.get(context=task["context"])
        shown = {"category": item.category, "context": item.context, "opening": ""}
        assert response.json() == {
            "consented": True,
            "task": {"token": str(lease.token), **shown, "endings": lease.endings},
            "quiz": None,
            "feedback": None,
            "idle": None,
            "exit": None,
            "of": None,
            "answered": answered,
        }
        blanked = re.sub(r'"[^"]*"(:?)|\d', lambda m: m[0] if m[1] else "", response.text)
        shapes[lease.showing.role] = blanked, list(response.headers)
        response = post(client, {"answer": honestly(task)})
    assert shapes["check"] == shapes["real"]


@pytest.mark.django_db(transaction=True)
def test_no_kind_of_turn_takes_over_fifteen_statements(project):
    start_validation(
        project, Policy(2, 3, quiz_size=0, check_every=2, pause_careless=False, batch_size=60)
    )
    clients = [signed_in(project, "annotator", name) for name in "abcdef"]
    tasks, counts, rng = [post(c).json()["task"] for c in clients], [], random.Random(0)
    for number in range(120):
        given = honestly(tasks[number % 6])
        if rng.random() < 0.5:
            given["ratings"] = ["likely"] * 6
        with CaptureQueriesContext(connection) as queries:
            tasks[number % 6] = post(clients[number % 6], {"answer": given}).json()["task"]
        counts.append(
            [q["sql"][:60] for q in queries if not q["sql"].startswith(("BEGIN", "COMMIT"))]
        )
    assert {"approved", "replace"} < set(project.showings.values_list("outcome", flat=True))
    longest = max(counts, key=len)
    assert len(longest) <= 15, "\n".join(longest)


def test_one_request_stores_an_answer_and_brings_the_next_batch(project):
    start_validation(project, plain(1, batch_size=1))
    client = signed_in(project, "annotator")
    first = post(client).json()["task"]
    given = honestly(first)
    refused = post(client, {"answer": given | {"second": given["best"]}})
    assert "must be different" in refused.json()["detail"]
    assert post(client, {"answer": {"token": "x"}}).status_code == 400
    replies = [post(client, {"answer": given}).json() for _ in "ab"]
    assert replies[0] == replies[1]
    assert replies[0]["task"]["context"] != first["context"]
    assert replies[0]["answered"] == Vote.objects.count() == 1


def test_someone_who_has_run_out_gets_a_new_batch_while_others_lag(project):
    start_validation(project, plain(2, batch_size=2, target=4))
    client = signed_in(project, "annotator")
    reply = post(client).json()
    while task := reply["task"]:
        reply = post(client, {"answer": honestly(task)}).json()
    assert reply["answered"] == 4
    assert "need other people" in reply["idle"]


def test_agreement_is_the_same_number_on_the_page_in_the_status_and_in_the_card(project):
    simulate(project, Policy(target=20), finished)
    finished(start_release(project))
    status = project_status(project)
    words = describe_agreement(status.validation.rating_agreement[0])
    assert "alpha 0." in words
    assert escape(words) in signed_in(project, "owner").get("/projects/demo/").text
    assert words in describe(status)
    assert words in write_card(project.releases.get().record)


def test_an_owner_writes_a_check_and_a_reviewer_decides_an_item(project):
    start_validation(project, plain(2))
    owner, reviewer = signed_in(project, "owner"), signed_in(project, "reviewer")
    written = {"role": "check", "context": "A dog runs.", "true_ending": "it STOPS"}
    page = owner.post("/projects/demo/guidance/tasks/", written | {"wrong_endings": "a\nb"})
    assert "Give 5 wrong endings" in page.text
    owner.post("/projects/demo/guidance/tasks/", written | {"wrong_endings": "\n".join("abcde")})
    assert checks.keyed(project, "check").get().endings[:2] == ["It stops.", "A."]

    item = vote(person(project, "a"), comment="<b>Odd</b>")
    address = f"/projects/demo/review/{item.number}/"
    assert address in reviewer.get("/projects/demo/review/").text
    assert "&lt;b&gt;Odd" in reviewer.get(address).text
    decision = {"showing": item.showings.get().pk, "action": "approve", "note": "Fine."}
    assert "needs 3 wrong" in reviewer.post(address, decision | {"reject": [1, 2, 3]}).text
    assert "not something" in reviewer.post(address, decision | {"action": "check"}).text
    page = reviewer.post(address, decision | {"reject": [1]}, follow=True)
    assert f"reviewer approved item {item.number}" in page.text
    assert "0 items to review" in page.text


def test_the_sign_in_link_works_once_and_there_is_no_default_password(client):
    admin = ensure_admin()
    path = sign_in_path(admin)
    assert not admin.has_usable_password()
    assert client.get(path[:-2] + "/").status_code == 403
    assert "New project" in client.get(path, follow=True).text
    assert Client().get(path).status_code == 403


def test_an_invitation_sets_a_password_but_never_for_an_existing_account(project, client):
    _, path = add_member(project, "rater", "annotator")
    form = client.get(path).url
    page = client.post(
        form,
        {"new_password1": "long and unusual", "new_password2": "long and unusual"},
        follow=True,
    )
    assert "/projects/demo/rate/" in page.text
    assert "no longer works" in Client().get(path, follow=True).text
    assert add_member(project, "ADMIN", "annotator")[1] is None


def test_an_owner_cannot_lock_themselves_out(project):
    owner = signed_in(project, "owner", "lead")
    page = owner.post("/projects/demo/members/", {"username": "LEAD", "role": "annotator"})
    assert "cannot give up your own role" in page.text
    assert project.members.get().role == "owner"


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
