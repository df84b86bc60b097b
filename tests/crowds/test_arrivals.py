"""An address proves nothing, and neither does an unsigned webhook."""

from collections import Counter
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from annotation import people, reviews
from annotation.crowds import recruitments, webhooks
from annotation.crowds.standins.server import Fault
from annotation.figures import validation_figures
from annotation.models import Lease, Payment, Recruitment, Sitting, Vote
from hellaswag.errors import WorkbenchError
from tests.apps.helpers import answer, expire_leases, next_lease, person, plain, turn, vote
from tests.crowds.study import Visit, changed, on, on_platforms
from workflow.simulation import simulate


@on("mturk")
def test_votes_hold_their_places_but_decide_nothing_until_the_assignment_is_listed(study):
    study.launch(items=3)
    visit = study.arrive("W1").work()
    study.reconcile()
    assert (study.standings(), study.campaign.slots.count()) == ({"provisional"}, 0)
    assert next_lease(person(study.project, "member")) is None
    assert not study.project.items.filter(state="approved").exists()
    assert (validation_figures(study.project).votes, study.ledger()) == (0, [])
    visit.submit()
    study.reconcile()
    assert study.project.items.filter(state="approved").count() == 3


@on("mturk")
def test_a_verdict_waits_for_every_provisional_vote(study):
    study.launch(items=1, policy=plain(3))
    first, second = (study.arrive(name).work() for name in ("W1", "W2"))
    item = vote(person(study.project, "member"))
    for visit, state in ((first, "validating"), (second, "approved")):
        visit.submit()
        study.reconcile()
        item.refresh_from_db()
        assert (item.state, study.campaign.slots.count()) == (state, 0)


@on("mturk")
@pytest.mark.parametrize("forged", [{"assignmentId": "3FORGED"}, {"workerId": "FORGER"}])
def test_a_forged_assignment_or_worker_gains_nothing(study, forged):
    study.launch()
    honest = study.arrive("W1")
    forger = Visit(changed(honest.address, **forged)).work(comment="Buy this", flag="nothing_fits")
    honest.work().submit()
    study.reconcile()
    study.let_time_run_out()
    study.reconcile(2)
    assert set(forger.sitting.votes.values_list("standing", flat=True)) == {"void"}
    assert (study.ledger(), Payment.objects.get().sitting) == ([("reward", 150)], honest.sitting)
    assert (study.campaign.slots.count(), reviews.queue(study.project).count()) == (9, 0)
    assert honest.sitting.annotator.tally.answers == 3
    assert forger.post()["task"] is None


@on("mturk")
def test_forged_visits_cannot_take_up_all_the_work(study):
    study.launch(at_once=1)
    address = study.arrive("W1").address
    admitted = [bool(Visit(changed(address, workerId=f"F{n}")).bearer) for n in range(5)]
    assert admitted == [True] * 3 + [False] * 2
    assert Visit(address).bearer


@on("mturk")
def test_a_forger_cannot_correct_a_workers_answer(study):
    study.launch()
    honest = study.arrive("W1").work()
    forger = Visit(changed(honest.address, assignmentId="3FORGED"))
    token = honest.sitting.annotator.last.token
    assert "no longer" in forger.answer(token, best=2, correction=True)["detail"]
    assert set(Vote.objects.values_list("best", flat=True)) == {0}


@on("mturk")
def test_an_unconfirmed_late_vote_is_never_called_up(study):
    study.launch(items=1)
    forger = Visit(changed(study.arrive("W1").address, assignmentId="3FORGED")).work(0)
    expire_leases()
    member = person(study.project, "member")
    turn(member, answer(next_lease(member)))
    forger.answer(forger.reply["task"]["token"])
    people.set_excluded(member, True, study.admin)
    assert (study.standings(), study.campaign.slots.count()) == ({"excluded", "surplus"}, 1)


@on("mturk")
@pytest.mark.parametrize(
    "bad",
    [
        {"turkSubmitTo": "https://example.org"},
        {"turkSubmitTo": ""},
        {"turkSubmitTo": "{host}.example.org"},
        {"turkSubmitTo": "{host}@example.org"},
        {"hitId": "3OTHER"},
        {"workerId": "a\0b"},
    ],
)
def test_a_foreign_host_or_hit_is_refused_before_anything_is_stored(study, bad):
    study.launch()
    bad = {name: value.format(host=study.stand_in.address) for name, value in bad.items()}
    visit = Visit(changed(study.stand_in.accept("W1")[1], **bad))
    assert (visit.page.status_code, Sitting.objects.count()) == (400, 0)
    assert "example.org" not in visit.page.text


@on("mturk")
def test_a_returned_assignments_id_can_go_to_another_worker(study):
    study.launch()
    first = study.arrive("W1").work(2)
    study.stand_in.give_back(first.remote_id)
    second = study.finish("W2")
    study.let_time_run_out()
    study.reconcile()
    assert (second.remote_id, second.status) == (first.remote_id, "approved")
    assert (first.sitting.status, Payment.objects.count()) == ("lapsed", 1)


@on("mturk")
def test_votes_that_were_given_up_on_count_if_the_assignment_turns_up_after_all(study):
    study.launch()
    visit = study.arrive("W1").work()
    study.let_time_run_out()
    study.reconcile()
    assert study.standings() == {"void"}
    visit.submit()
    study.reconcile()
    assert (study.standings(), study.ledger()) == ({"counted"}, [("reward", 150)])


@on("mturk")
def test_nothing_lapses_while_the_platform_cannot_be_read(study):
    study.launch()
    study.arrive("W1").work().submit()
    study.let_time_run_out()
    study.stand_in.planned["GetHIT"] = [Fault.ERROR] * 5
    study.reconcile()
    assert study.standings() == {"provisional"}


@on("mturk")
def test_only_workers_pages_can_be_framed_and_they_set_no_cookie(study, client):
    preview = f"{study.launch().path}?assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE"
    client.force_login(study.admin)
    for path in (preview, study.arrive("W1").address, f"/work/{'0' * 32}/", "/work/x"):
        response = client.get(path)
        assert "X-Frame-Options" not in response
        assert (
            f"frame-ancestors 'self' {study.stand_in.address};"
            in response["Content-Security-Policy"]
        )
        assert not response.cookies
        assert "Sign out" not in response.text
    assert "fills a kettle" in client.get(preview).text
    for path in ("/", "/sign-in/", "/projects/rehearsal/rate/", "/missing"):
        assert client.get(path)["X-Frame-Options"] == "DENY"


@on("prolific")
@pytest.mark.parametrize("forged", ["PROLIFIC_PID", "SESSION_ID", "STUDY_ID"])
def test_an_arrival_is_checked_against_the_submission(study, forged):
    study.launch()
    visit = Visit(changed(study.stand_in.accept("W1")[1], **{forged: "f" * 24}))
    assert (visit.page.status_code, Sitting.objects.count()) == (400, 0)


@on("prolific")
def test_in_an_outage_people_are_let_in_and_checked_afterwards(study):
    study.launch()
    study.stand_in.planned["GET submissions/ID"] = [Fault.ERROR] * 2
    honest = study.arrive("W1").work(2)
    Visit(changed(honest.address, PROLIFIC_PID="forger")).work(1)
    assert study.standings() == {"provisional"}
    study.let_time_run_out()
    study.reconcile()
    assert Counter(Vote.objects.values_list("standing", flat=True)) == {"counted": 2, "void": 1}


@on("prolific")
def test_each_outcome_has_a_code_of_its_own_that_the_study_knows(study):
    study.launch(items=4, at_once=4, policy=plain(4))
    (created,) = study.stand_in.studies.values()
    kinds = {code["code"]: code["code_type"] for code in created["completion_codes"]}
    assert kinds[study.arrive("W1").post(decline=True)["exit"]["code"]] == "NO_CONSENT"
    visit = study.arrive("W2")
    assert not any(code in visit.page.text for code in kinds)
    assert kinds[visit.work().reply["exit"]["code"]] == "COMPLETED"
    assert "AUTOMATICALLY_APPROVE" not in str(created)


@on("prolific")
def test_a_webhook_only_hastens_the_poll_and_only_if_it_is_signed_and_new(study, settings):
    study.launch()
    study.arrive("W1")
    body, headers = study.stand_in.signed(study.stand_in.events[0] | {"status": "APPROVED"})

    def hastens(body, headers, status):
        Recruitment.objects.update(due_at=timezone.now() + timedelta(hours=1))
        reply = Client().post("/hooks/prolific/", body, "application/json", headers=headers)
        assert reply.status_code == status
        return Recruitment.objects.get().due_at <= timezone.now()

    assert not hastens(body + b" ", headers, 403)
    assert not hastens(body, headers | {"X-Prolific-Request-Timestamp": "1"}, 403)
    assert not hastens(body, headers | {"X-Prolific-Request-Signature": "é"}, 403)
    assert not hastens(body, {}, 403)
    assert hastens(body, headers, 204)
    assert not hastens(body, headers, 204)
    settings.PROLIFIC_WEBHOOK_SECRET = study.stand_in.secret = ""
    assert not hastens(*study.stand_in.signed({"id": "another"}), 403)
    assert (Sitting.objects.get().status, Payment.objects.count()) == ("working", 0)


@on("prolific")
def test_subscribing_twice_subscribes_once_and_keeps_the_secret(study):
    secret = study.stand_in.secret
    assert (webhooks.subscribe(), webhooks.subscribe()) == (list(webhooks.EVENTS), [])
    assert [row["is_enabled"] for row in study.stand_in.subscriptions.values()] == [True, True]
    assert study.stand_in.secret == secret != webhooks.new_secret()


@on_platforms
def test_coming_for_nothing_is_paid_once(study):
    study.launch(items=1, policy=plain(20), at_once=20, tasks=1, options={"sittings_each": 5})
    outcomes = [study.arrive("W1").work().sitting.outcome for _ in range(3)]
    assert outcomes == ["finished", "no_work", "turned_away"]


@on("link")
def test_a_link_returns_people_to_the_address_for_their_outcome(study):
    ways = {"completion": "https://example.org/done?code={id}", "screened_out": "PARTIAL"}
    study.launch(items=45, policy=plain(1, quiz_size=1), options=ways)
    assert study.arrive("a@b").work().reply["exit"]["url"] == "https://example.org/done?code=a%40b"
    assert study.arrive("c").work(best=1, second=0).reply["exit"]["code"] == "PARTIAL"


@on("link", "team")
def test_a_full_or_paused_link_admits_only_those_who_have_begun(study):
    study.launch(options={"places": 1})
    first = study.arrive("a")
    assert "is full" in study.arrive("b").page.text
    recruitments.set_running(study.recruitment, False, study.admin)
    assert "is paused" in study.arrive("b").page.text
    assert Visit(first.address).work(1).reply["task"]
    study.end()
    assert first.post()["task"] is None


@on("team")
def test_two_people_of_one_name_are_two_annotators_and_each_can_come_back(study, client):
    path = study.launch(tasks=None, items=2).path
    own = client.post(path, {"name": "Zoë"})["Location"]
    assert client.get(path)["Location"] == own
    assert Visit(own).sitting.annotator != study.arrive("Zoë").sitting.annotator
    assert Visit(own[:-1]).page.status_code == 400
    assert "at most 60" in client.post(path, {"name": " "}).text
    reply = Visit(own).work().reply
    assert (reply["exit"], reply["answered"], Lease.objects.count()) == (None, 2, 2)
    assert reply["idle"]


@on("team")
def test_a_project_with_a_crowd_cannot_be_simulated(study):
    study.launch()
    with pytest.raises(WorkbenchError, match="crowd that has not ended"):
        simulate(study.project, plain(), print)
