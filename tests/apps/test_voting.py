from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.figures import validation_figures
from annotation.leases import next_lease
from annotation.models import Lease, Showing, Slot, Vote
from annotation.verdicts import compute
from annotation.votes import Answer, cast_vote
from corpus.models import Lineup
from hellaswag.errors import WorkbenchError
from tests.apps.helpers import answer, build, person, race, vote
from workflow.loop import Policy, advance, start_validation, why_stuck

ALONE = Policy(votes_per_item=1, allow_repeats=True, batch_size=1, target=1)


def expire_leases():
    Slot.objects.exclude(holder=None).update(held_until=timezone.now() - timedelta(seconds=1))


def test_a_vote_approves_an_item_and_keeps_only_the_endings_that_stand(project):
    start_validation(project, ALONE)
    item = vote(person(project, "a"), "luluug")
    showing = item.showings.get()
    assert (item.state, showing.agreement) == ("approved", 1.0)
    assert item.lineup.wrong == [showing.lineup.wrong[rank] for rank in (0, 2, 3)]
    assert Counter(item.endings.values_list("verdict", flat=True)) == {
        "stands": 4,
        "plausible": 1,
        "gibberish": 1,
    }


def test_rejected_endings_are_replaced_from_the_reserves_in_rank_order(project):
    start_validation(project, ALONE)
    annotator = person(project, "a")
    item = vote(annotator, "llgguu")
    first = item.showings.get(number=1).lineup
    assert (item.state, item.lineup.wrong) == ("validating", first.wrong[3:] + first.reserves[:3])
    assert vote(annotator).state == "approved"
    assert validation_figures(project).repeat_votes == 1
    assert [compute(showing).outcome for showing in item.showings.order_by("number")] == [
        "replace",
        "approved",
    ]


def test_ratings_outlive_a_replacement_but_picks_do_not(project):
    start_validation(project, replace(ALONE, votes_per_item=2))
    a, b = person(project, "a"), person(project, "b")
    for annotator in (a, b):
        vote(annotator, "lluuuu", best=1, second=0)
    vote(a, "lllluu")  # one "likely" in four does not reject the three that stayed
    item = vote(b)
    assert (item.state, len(item.lineup.wrong)) == ("approved", 5)


def test_an_item_is_dropped_after_its_last_showing(project):
    start_validation(project, replace(ALONE, max_showings=2))
    annotator = person(project, "a")
    vote(annotator, best=1, second=0)
    item = vote(annotator, best=1, second=0)
    assert (item.state, item.reason, item.showings.count()) == ("dropped", "too_many_showings", 2)
    assert next_lease(annotator).showing.item != item


def test_an_item_is_dropped_without_reserves_or_with_a_gibberish_true_ending(project):
    start_validation(project, ALONE)
    annotator = person(project, "a")
    Lineup.objects.filter(pk=Showing.objects.get().lineup_id).update(reserves=[])
    assert vote(annotator, "lgggug").reason == "no_reserves"
    assert vote(annotator, "guuuuu", best=1, second=2).reason == "bad_true_ending"


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Answer(["likely"] * 5, 0, 1), "Rate each of the 6"),
        (Answer(["fine"] * 6, 0, 1), "Rate each of the 6"),
        (Answer(["likely"] * 6, -1, 1), "from the endings shown"),
        (Answer(["likely"] * 6, 2, 2), "must be different"),
        (Answer(["gibberish"] + ["likely"] * 5, 0, 1), "best ending gibberish"),
    ],
)
def test_a_contradiction_is_refused_and_the_lease_kept(project, bad, message):
    start_validation(project, ALONE)
    annotator = person(project, "a")
    lease = next_lease(annotator)
    with pytest.raises(WorkbenchError, match=message):
        cast_vote(annotator, lease.token, bad)
    assert not Vote.objects.exists()
    assert next_lease(annotator) == lease


def test_anothers_token_is_refused(project):
    start_validation(project, ALONE)
    lease = next_lease(person(project, "a"))
    with pytest.raises(WorkbenchError, match="not handed to you"):
        cast_vote(person(project, "b"), lease.token, answer(lease))


def test_the_true_ending_turns_up_in_every_position(project):
    start_validation(project, Policy(batch_size=60))
    leases = [next_lease(person(project, f"p{n}")) for n in range(120)]
    assert {lease.order.index(lease.showing.endings[0]) for lease in leases} == set(range(6))


def test_an_expired_lease_goes_to_another_and_the_late_vote_is_kept_as_surplus(project):
    start_validation(project, ALONE)
    slow, quick = person(project, "slow"), person(project, "quick")
    lease = next_lease(slow)
    assert next_lease(quick) is None
    expire_leases()
    item = vote(quick)
    late = cast_vote(slow, lease.token, answer(lease, "lggggg"))
    assert (late.vote.standing, late.vote.ratings.count(), late.decided) == ("surplus", 6, False)
    assert compute(item.showings.get()).outcome == "approved"


def test_a_late_vote_takes_a_free_place_before_anyone_elses(project):
    start_validation(project, replace(ALONE, votes_per_item=2))
    slow, quick = person(project, "slow"), person(project, "quick")
    lease = next_lease(slow)
    expire_leases()
    next_lease(quick)
    assert cast_vote(slow, lease.token, answer(lease)).vote.standing == "counted"
    assert quick.held_slots.count() == 1
    assert vote(quick).state == "approved"


def test_someone_whose_lease_lapsed_can_still_fill_another_place(project):
    start_validation(project, replace(ALONE, votes_per_item=2, allow_repeats=False))
    slow = person(project, "slow")
    lease = next_lease(slow)
    expire_leases()
    vote(person(project, "quick"))
    assert next_lease(slow) == lease


def test_nobody_sees_a_source_twice_and_the_owner_learns_why_work_has_stopped(imported):
    project = imported(per_source=3)
    build(project)
    policy = Policy(votes_per_item=1, batch_size=60)
    start_validation(project, policy)
    annotator = person(project, "a")
    assert why_stuck(project) == ""
    sources = [vote(annotator, "llgguu").source for _ in range(20)]
    assert len(set(sources)) == 20
    assert next_lease(annotator) is None
    assert "60 items need people" in why_stuck(project)
    start_validation(project, replace(policy, allow_repeats=True))
    assert next_lease(annotator).is_repeat


def test_changing_the_number_of_people_applies_to_open_items(project):
    start_validation(project, Policy(batch_size=2))
    item = vote(person(project, "a"))
    start_validation(project, Policy(batch_size=2, votes_per_item=4))
    assert Slot.objects.count() == 8
    start_validation(project, Policy(batch_size=2, votes_per_item=1))
    item.refresh_from_db()
    assert item.state == "approved"
    assert {showing.slots.count() for showing in Showing.objects.all()} == {1}


@pytest.mark.django_db(transaction=True)
def test_two_tabs_share_one_lease_and_a_double_submit_stores_one_vote(project):
    start_validation(project, Policy())
    annotator = person(project, "a")
    race(next_lease, [annotator] * 6)
    lease = Lease.objects.get()
    receipts = race(lambda given: cast_vote(annotator, lease.token, given), [answer(lease)] * 6)
    assert {receipt.vote for receipt in receipts} == {Vote.objects.get()}
    assert Slot.objects.exclude(vote=None).count() == 1


@pytest.mark.django_db(transaction=True)
def test_racing_annotators_give_every_item_exactly_its_votes(project):
    start_validation(project, Policy(batch_size=20, retrain_every=None))

    def work(annotator):
        while lease := next_lease(annotator):
            if cast_vote(annotator, lease.token, answer(lease)).decided:
                advance(project)

    crowd = [person(project, f"p{n}") for n in range(16)]
    race(work, crowd)
    race(work, crowd)  # for those who found every place held, and left early
    assert Counter(Vote.objects.values_list("lease__showing__item", "standing")) == {
        (pk, "counted"): 3 for pk in project.items.values_list("pk", flat=True)
    }
    assert project.items.filter(state="approved").count() == 60
