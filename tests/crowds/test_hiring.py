"""Places follow the need for votes, and never the money beyond the budget."""

import pytest

from annotation import people
from annotation.crowds import postings, recruitments
from annotation.crowds.standins.server import Fault
from annotation.models import Posting, Recruitment
from hellaswag.errors import WorkbenchError
from tests.apps.helpers import person, plain, vote
from tests.crowds.study import on, on_platforms

CREATE = {"mturk": "CreateHIT", "prolific": "POST studies"}
ENLARGE = {"mturk": "CreateAdditionalAssignmentsForHIT", "prolific": "PATCH studies/ID"}


def places(study):
    if study.crowd == "mturk":
        return [hit["MaxAssignments"] for hit in study.stand_in.hits.values()]
    return [found["total_available_places"] for found in study.stand_in.studies.values()]


@on_platforms
def test_it_hires_until_the_work_is_done_and_then_withdraws(study):
    study.launch(items=12, at_once=2)
    assert places(study) == [2]
    for number in range(4):
        study.finish(f"W{number}")
    assert study.project.items.filter(state="approved").count() == 12
    assert (places(study), study.arrive("late")) == ([4], None)
    assert study.end() == "ended"
    assert study.spending().paid == study.spending().committed == study.stand_in.accounts()["spent"]


@on_platforms
def test_places_are_withdrawn_when_others_do_the_work_and_reopened_when_it_comes_back(study):
    study.launch(items=2)
    member = person(study.project, "member")
    for _ in range(2):
        vote(member)
    study.reconcile(2)
    assert (study.arrive("W1"), study.spending().committed) == (None, 0)
    people.set_excluded(member, True, study.admin)
    study.reconcile()
    assert study.arrive("W1").bearer
    assert places(study) == [1]


@on("mturk")
def test_no_hit_reaches_ten_assignments_where_the_fee_doubles(study):
    study.launch(items=40, at_once=12)
    study.finish("W1")
    assert places(study) == [9, 4]


@on("mturk")
def test_a_hit_carries_the_terms_and_keeps_barred_workers_out_by_qualification(study):
    study.launch(options={"approval_rate": 97, "countries": ["GB"]})
    (hit,) = study.stand_in.hits.values()
    assert (hit["Reward"], hit["url"]) == ("1.50", study.recruitment.address)
    comparators = [wanted["Comparator"] for wanted in hit["QualificationRequirements"]]
    assert comparators == ["DoesNotExist", "GreaterThanOrEqualTo", "In"]
    annotator = study.finish("W1").annotator
    (gate,) = study.stand_in.qualifications.values()
    for excluded, holders in ((True, ["W1"]), (False, [])):
        people.set_excluded(annotator, excluded, study.admin)
        study.reconcile()
        assert (gate["holders"], gate["emailed"]) == (holders, False)
    assert study.recruitment.problem == ""


@on("prolific")
def test_an_excluded_participant_who_comes_again_is_asked_to_return(study):
    study.launch(options={"sittings_each": 2})
    people.set_excluded(study.finish("W1").annotator, True, study.admin)
    sitting = study.finish("W1")
    assert (sitting.outcome, sitting.status, sitting.payments.count()) == (
        "turned_away",
        "returned",
        0,
    )


@on_platforms
def test_hiring_stops_at_the_budget_and_goes_on_when_it_is_raised(study):
    study.launch(budget=450)
    assert (places(study), study.spending().paid) == ([2], 0)
    assert study.spending().open_work == 2 * study.recruitment.place_cost
    with pytest.raises(WorkbenchError, match="promised already"):
        recruitments.set_budget(study.recruitment, 200, study.admin)
    for name in ("W1", "W2"):
        sitting = study.finish(name)
    assert study.arrive("W3") is None
    assert "budget has no room" in postings.describe_hiring(study.recruitment)
    with pytest.raises(WorkbenchError, match="Raise the budget by"):
        study.bonus(sitting, 100)
    recruitments.set_budget(study.recruitment, 650, study.admin)
    study.reconcile(2)
    assert places(study) == [3]
    assert study.arrive("W3").bearer


@on_platforms
def test_a_pause_frees_only_the_places_that_nobody_has_and_those_at_work_are_paid(study):
    study.launch()
    visit = study.arrive("W1")
    recruitments.set_running(study.recruitment, False, study.admin)
    study.reconcile(2)
    assert (study.arrive("W2"), study.spending().committed) == (None, study.recruitment.place_cost)
    assert study.end() == "closing"
    visit.work().submit()
    assert (study.end(), study.ledger()) == ("ended", [("reward", 150)])


@on_platforms
def test_money_is_not_freed_while_a_call_may_still_be_under_way(study, settings):
    study.launch()
    settings.CROWD_SETTLE_SECONDS = 60
    recruitments.set_running(study.recruitment, False, study.admin)
    study.reconcile(2)
    assert study.spending().committed == 3 * study.recruitment.place_cost


@on_platforms
@pytest.mark.parametrize("fault", list(Fault))
def test_a_failed_call_duplicates_no_posting_and_no_place(study, fault):
    for operation in (CREATE[study.crowd], ENLARGE[study.crowd]):
        study.stand_in.planned[operation] = [fault]
    for operation in ("CreateQualificationType", "POST studies/ID/transition"):
        study.stand_in.planned[operation] = [fault]
    study.launch(passes=6)
    study.finish("W1")
    study.reconcile(2)
    assert study.stand_in.faults[fault] == 3
    assert (places(study), study.recruitment.problem) == ([4], "")


@on("mturk")
def test_a_repeated_token_finds_the_hit_that_the_list_did_not_show(study, monkeypatch):
    monkeypatch.setattr(study.stand_in, "_listhits", lambda given: {"HITs": []})
    study.stand_in.planned["CreateHIT"] = [Fault.LOST_REPLY]
    study.launch(passes=3)
    assert [Posting.objects.get().remote_id] == list(study.stand_in.hits)


@on_platforms
def test_a_refusal_pauses_it_with_the_platforms_reason(study):
    study.stand_in.balance = 100
    study.launch(passes=4)
    assert (study.recruitment.state, study.spending().committed) == ("paused", 0)
    assert "funds" in study.recruitment.notice
    study.stand_in.balance = 10_000
    recruitments.set_running(study.recruitment, True, study.admin)
    study.reconcile(2)
    assert (places(study), bool(study.arrive("W1"))) == ([3], True)


@on_platforms
def test_a_pause_made_on_the_platform_is_not_undone(study):
    study.launch(passes=3)
    for found in (getattr(study.stand_in, "hits", None) or study.stand_in.studies).values():
        found.update(Expiration=1, status="PAUSED")
    study.reconcile(2)
    assert (study.recruitment.state, study.arrive("W1")) == ("paused", None)


@on_platforms
def test_it_never_calls_another_address_than_it_was_launched_on(study):
    study.launch()
    Recruitment.objects.update(endpoint="https://example.org")
    study.stand_in.calls.clear()
    study.reconcile()
    assert "was launched on https://example.org" in study.recruitment.problem
    assert not study.stand_in.calls


@on_platforms
def test_only_one_paid_crowd_hires_for_a_campaign(study):
    second = Recruitment.objects.get(pk=study.launch(policy=plain(2)).pk)
    second.pk, second.key = None, "0" * 32
    with pytest.raises(WorkbenchError, match="Another paid crowd"):
        recruitments.launch(second, study.admin)
