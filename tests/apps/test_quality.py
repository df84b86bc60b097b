import random
from collections import Counter
from contextlib import suppress

import pytest

from annotation import checks, people
from annotation.figures import validation_figures
from annotation.models import Slot, Vote
from annotation.turns import why_idle, why_stuck
from annotation.votes import Answer
from annotation.weighing import weigh
from hellaswag.errors import WorkbenchError
from tests.apps.helpers import (
    answer,
    briefly,
    build,
    expire_leases,
    next_lease,
    person,
    plain,
    race,
    turn,
    vote,
)
from workflow.loop import campaign_of, start_validation


def work(annotator, count, **options):
    for _ in range(count):
        lease = next_lease(annotator)
        taken = turn(annotator, answer(lease, **options))
    annotator.refresh_from_db()
    return taken


def test_a_new_project_gets_a_quiz_and_checks_that_give_no_item_away(project):
    start_validation(project, plain(quiz_size=3, check_every=5))
    built = checks.keyed(project, "quiz", "check")
    assert Counter(task.role for task in built) == {"quiz": 3, "check": 3}
    answers = set(project.items.values_list("true_ending", flat=True))
    for task in built:
        donor = project.items.get(context=task.content["context"])
        assert (donor.state, donor.split) == ("set_aside", "train")
        assert (task.endings[0], len(set(task.endings))) == (donor.true_ending, 6)
        assert answers.isdisjoint(task.endings[1:])


@pytest.mark.parametrize(("misses", "passes"), [(1, True), (2, False)])
def test_the_quiz_explains_itself_and_comes_before_any_place_is_held(
    project, admin, misses, passes
):
    start_validation(project, plain(quiz_size=5))
    annotator = person(project, "a")
    for number in range(5):
        lease = next_lease(annotator)
        assert (lease.showing.role, Slot.objects.exclude(holder=None).count()) == ("quiz", 0)
        with pytest.raises(WorkbenchError, match="cannot be skipped"):
            turn(annotator, Answer(lease.token, skip=True))
        taken = turn(annotator, answer(lease, best=int(number < misses), second=2))
        assert (taken.feedback.right, taken.feedback.true) == (
            number >= misses,
            lease.order.index(0),
        )
        with pytest.raises(WorkbenchError, match="Only your last"):
            turn(annotator, answer(lease, correction=True))
    assert bool(taken.lease) == passes
    if not passes:
        assert "did not pass" in why_idle(taken)
        assert "failed the quiz" in why_stuck(campaign_of(project))
        people.set_trusted(annotator, True, admin)
    assert next_lease(annotator).showing.role == "real"


def test_checks_keep_to_their_share_and_stay_out_of_the_figures(project):
    start_validation(project, plain(2, check_every=4, batch_size=60))
    for name in "ab":
        work(person(project, name), 12)
    weigh(campaign_of(project))
    figures = validation_figures(project)
    assert (figures.votes, figures.check_votes) == (18, 6)
    assert figures.rating_agreement[0]["units"] == 9 * 6


def test_someone_who_answers_blindly_is_paused_and_an_honest_slip_is_not(project, admin):
    start_validation(project, plain(pause_careless=True, batch_size=60))
    honest, blind = person(project, "honest"), person(project, "blind")
    work(honest, 3, best=1, second=0)
    assert work(honest, 9).lease
    lease = next_lease(blind)
    while lease:
        lease = turn(blind, Answer(lease.token, ["likely"] * 6, 0, 1, seconds=60)).lease
    assert 8 <= blind.votes.count() <= 20
    assert not Slot.objects.filter(holder=blind).exists()
    blind.refresh_from_db()
    with pytest.raises(WorkbenchError, match="no longer be corrected"):
        turn(blind, answer(blind.last, correction=True))
    people.set_trusted(blind, True, admin)
    assert next_lease(blind)


def test_a_check_that_reliable_people_miss_is_retired_and_forgiven(
    project, django_capture_on_commit_callbacks
):
    start_validation(project, plain(check_every=3, batch_size=60))
    unfair, *fair = checks.keyed(project, "check")
    crowd = [person(project, name) for name in "abc"]
    for annotator in crowd:
        for _ in range(12):
            lease = next_lease(annotator)
            turn(annotator, answer(lease, best=int(lease.showing == unfair), second=2))
    with django_capture_on_commit_callbacks(execute=True):
        weigh(campaign_of(project))
    assert list(checks.keyed(project, "check").filter(retired=False)) == fair
    assert {(a.tally.checks_right, a.tally.checks) for a in project.annotators.all()} == {(2, 2)}


def test_a_unanimous_item_is_promoted_out_of_the_benchmark(project, admin):
    start_validation(project, plain(2))
    item = vote(person(project, "a"))
    with pytest.raises(WorkbenchError, match="everyone agreed"):
        checks.promote(item, "check", "", admin)
    vote(person(project, "b"))
    check = checks.promote(item, "check", "", admin)
    item.refresh_from_db()
    assert (item.state, check.content) == ("set_aside", item.showings.get().content)


def test_weighing_learns_who_rates_well(project):
    start_validation(project, plain(4, batch_size=60, max_showings=1))
    rng, guesser = random.Random(0), person(project, "guesser")
    for name in "abc":
        work(person(project, name), 30, letters="luuulg")
    for _ in range(30):
        work(guesser, 1, letters="l" + "".join(rng.choices("lug", k=5)))
    weigh(campaign_of(project))
    right = {str(a): a.confusions["ratings"][1][1] for a in project.annotators.all()}
    assert right["guesser"] < 0.5 < 0.9 < right["a"]


def test_exclusion_requeues_items_and_is_undone_by_one_action(project, admin):
    start_validation(project, plain(2, batch_size=3, target=3))
    a, b = person(project, "a"), person(project, "b")
    work(a, 3)
    work(b, 2)

    def standing():
        states = Counter(project.items.values_list("state", flat=True))
        return states["approved"], Slot.objects.count(), validation_figures(project).votes

    assert standing() == (2, 1, 5)
    people.set_excluded(a, True, admin)
    assert standing() == (0, 4, 2)
    assert next_lease(a) is None
    people.set_excluded(a, False, admin)
    assert standing() == (2, 1, 5)
    assert list(a.actions.values_list("verb", flat=True).order_by("pk")) == [
        "excluded",
        "reinstated",
    ]


def test_a_reinstated_vote_is_surplus_where_its_place_was_filled(project, admin):
    start_validation(project, plain(1, batch_size=1, target=1))
    a = person(project, "a")
    item = vote(a)
    people.set_excluded(a, True, admin)
    vote(person(project, "b"))
    people.set_excluded(a, False, admin)
    assert sorted(item.showings.get().votes.values_list("standing")) == [("counted",), ("surplus",)]


def test_excluding_the_one_who_dropped_an_item_brings_it_back(project, admin):
    start_validation(project, plain(1))
    item = vote(person(project, "a"), "gggguu", best=4, second=5)
    assert item.state == "dropped"
    people.set_excluded(person(project, "a"), True, admin)
    item.refresh_from_db()
    assert (item.state, item.reason) == ("validating", "")
    assert not item.endings.exclude(verdict="").exists()


@pytest.mark.django_db(transaction=True)
def test_votes_corrections_and_exclusions_in_a_race_keep_every_count(project, admin):
    start_validation(project, plain(2, max_votes=4, batch_size=60))
    crowd = [person(project, f"p{n}") for n in range(8)]

    def act(number):
        rng, annotator = random.Random(number), crowd[number]
        for _ in range(25):
            if rng.random() < 0.15:
                people.set_excluded(rng.choice(crowd), rng.random() < 0.4, admin)
            if lease := turn(annotator).lease:
                turn(annotator, answer(lease, best=int(rng.random() < 0.3), second=2))
                if rng.random() < 0.2:
                    with suppress(WorkbenchError):  # when they have just been excluded
                        turn(annotator, answer(lease, "llguuu", correction=True))

    race(act, range(8))
    assert {"superseded", "counted"} <= set(Vote.objects.values_list("standing", flat=True))
    assert not Vote.objects.filter(standing="counted", annotator__excluded=True).exists()
    for showing in project.showings.filter(role="real"):
        votes, slots = showing.votes.filter(standing="counted").count(), showing.slots.count()
        assert votes + slots <= 4
        assert (slots == 0) == bool(showing.outcome)
        if showing.outcome != "replace":
            assert votes + slots == showing.wanted >= 2
            assert (showing.item.state == "approved") == (showing.outcome == "approved")


def test_a_late_vote_takes_the_place_of_an_excluded_one(project, admin):
    start_validation(project, plain(1, batch_size=1, target=1))
    slow, quick = person(project, "slow"), person(project, "quick")
    lease = next_lease(slow)
    expire_leases()
    vote(quick)
    turn(slow, answer(lease))
    people.set_excluded(quick, True, admin)
    assert (slow.votes.get().standing, Slot.objects.count()) == ("counted", 0)


def test_large_sources_still_give_a_whole_quiz_at_the_cost_of_one(imported):
    project = imported(200, per_source=20)
    build(project, briefly())
    start_validation(project, plain(quiz_size=5, check_every=10))
    assert checks.keyed(project, "quiz", "check").count() == 13
    assert project.items.filter(state="set_aside").count() == 20
    assert checks.shortage(campaign_of(project)) == ""
    checks.set_retired(checks.keyed(project, "quiz")[0], True)
    assert "4 of 5 quiz" in checks.shortage(campaign_of(project))
