"""Seeded studies in which anything can happen in any order, while calls fail at random."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from annotation.crowds import decisions, recruitments
from annotation.models import PLACED, Payment, Slot, Vote
from hellaswag.errors import WorkbenchError
from tests.apps.helpers import expire_leases, plain
from tests.crowds.study import on_platforms


def could_cost(study):
    """By the stand-in alone: what is spent, and what every place that it could fill would add."""
    stand_in = study.stand_in
    if study.crowd == "mturk":
        waiting = [a.get("AssignmentStatus", "Submitted") for a in stand_in.assignments.values()]
        free = [h["MaxAssignments"] - len(stand_in._taken(h)) for h in stand_in._offers("new")]
    else:
        waiting = [s["status"] for s in stand_in.submissions.values()]
        offers = stand_in._offers("new")
        free = [s["total_available_places"] - len(stand_in._taken(s["id"])) for s in offers]
    places = sum(free) + sum(s in ("Submitted", "ACTIVE", "AWAITING REVIEW") for s in waiting)
    return stand_in.accounts()["spent"] + places * study.recruitment.place_cost


def check_places(study):
    placed = Counter(Vote.objects.filter(standing__in=PLACED).values_list("showing", flat=True))
    slots = Counter(Slot.objects.values_list("showing", flat=True))
    for showing in study.project.showings.filter(role="real"):
        assert placed[showing.pk] + slots[showing.pk] <= 3
        assert showing.outcome or placed[showing.pk] + slots[showing.pk] == showing.wanted
    assert not Vote.objects.filter(standing="provisional").exclude(showing__outcome="").exists()


def settle_doubts(study):
    for payment in Payment.objects.filter(state="unknown"):
        if decisions.needs_a_person(payment):
            decisions.resolve(payment, False, study.admin)


@on_platforms
@pytest.mark.parametrize("seed", range(2))
def test_the_budget_holds_and_everyone_is_paid_once(study, seed):
    rng, stand_in, visits = random.Random(seed), study.stand_in, []
    study.launch(items=10, policy=plain(2, max_votes=3), budget=1500)
    stand_in.fault_rate, stand_in.page_size = 0.25, 4
    for step in range(70):
        move = rng.choices(
            ("pass", "come", "finish", "leave", "bonus", "steer"), (5, 5, 4, 1, 2, 1)
        )
        with suppress(WorkbenchError):
            match move[0]:
                case "pass":
                    study.reconcile()
                case "come" if (visit := study.arrive(f"W{step}")) and visit.bearer:
                    visits.append(visit.work(1, best=rng.choice((0, 0, 1)), second=2))
                case "come" if visit:
                    stand_in.give_back(visit.remote_id)
                case "finish" if visits:
                    visits.pop(rng.randrange(len(visits))).work().submit()
                case "leave" if visits:
                    stand_in.give_back(visits.pop().remote_id)
                    expire_leases()
                case "bonus" if done := list(study.recruitment.sittings.order_by("pk")):
                    study.bonus(rng.choice(done), 2 * step + 1)  # odd, so unlike any other
                case "steer":
                    recruitments.set_running(study.recruitment, rng.random() < 0.7, study.admin)
        assert could_cost(study) <= 1500
        check_places(study)
    for visit in visits:
        visit.work().submit()
    study.let_time_run_out()
    recruitments.set_budget(study.recruitment, 3000, study.admin)  # for part payments that waited
    for _ in range(10):
        if study.end() != "ended":
            settle_doubts(study)
            stand_in.fault_rate /= 2
    accounts = stand_in.accounts()
    assert (study.recruitment.state, accounts["paid_twice"], accounts["unpaid"]) == ("ended", 0, 0)
    # MTurk does not say how it rounds a bonus's fee, so we count the next whole cent.
    bonuses = sum(entry.kind == "bonus" for entry in stand_in.ledger) * (study.crowd == "mturk")
    assert 0 <= study.spending().paid - accounts["spent"] <= bonuses
    assert len(stand_in.ledger) == Payment.objects.filter(state="paid").count() >= 3
    assert (
        len(getattr(stand_in, "hits", None) or stand_in.studies)
        == study.recruitment.postings.count()
    )
    assert "provisional" not in study.standings()
