from collections import Counter
from dataclasses import replace

import pytest

from annotation import ballots
from annotation.figures import validation_figures
from annotation.models import Lease, Showing, Slot, Vote
from annotation.turns import why_stuck
from annotation.votes import Answer
from corpus.models import Lineup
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

ONE_ITEM = {"batch_size": 1, "target": 1}
ALONE = plain(1, allow_repeats=True, **ONE_ITEM)


def recomputed(showing):
    return ballots.compute(showing, showing.campaign, ballots.rows_for(showing)).outcome


def standings():
    return list(Vote.objects.order_by("pk").values_list("standing", flat=True))


def test_a_vote_approves_an_item_and_keeps_only_the_endings_that_stand(project):
    start_validation(project, ALONE)
    item = vote(person(project, "a"), "luluug")
    showing = item.showings.get()
    assert (item.state, showing.agreement) == ("approved", 1.0)
    assert item.lineup.wrong == [showing.lineup.wrong[rank] for rank in (0, 2, 3)]
    verdicts = dict(item.endings.values_list("position", "verdict"))
    assert [verdicts[position][0] for position in showing.wrong] == list("spssg")


def test_rejected_endings_are_replaced_from_the_reserves_in_rank_order(project):
    start_validation(project, ALONE)
    annotator = person(project, "a")
    item = vote(annotator, "llgguu")
    first = item.showings.get(number=1).lineup
    assert (item.state, item.lineup.wrong) == ("validating", first.wrong[3:] + first.reserves[:3])
    assert vote(annotator).state == "approved"
    assert validation_figures(project).repeat_votes == 1
    assert [recomputed(s) for s in item.showings.order_by("number")] == ["replace", "approved"]


def test_ratings_outlive_a_replacement_but_picks_do_not(project):
    start_validation(project, plain(2, majority=True, **ONE_ITEM))
    for name in "ab":
        vote(person(project, name), "lluuuu", best=1, second=0)
    vote(person(project, "c"), "lllluu")  # one "likely" in four rejects none of those that stayed
    item = vote(person(project, "d"))
    assert (item.state, len(item.lineup.wrong)) == ("approved", 5)


def test_more_votes_are_asked_for_only_while_the_verdict_is_in_doubt(project):
    start_validation(project, plain(2, max_votes=4, batch_size=1, target=2))
    for name in "ab":
        agreed = vote(person(project, name))
    assert (agreed.state, agreed.showings.get().wanted) == ("approved", 2)
    for name, best in zip("cde", (0, 1, 0), strict=True):
        assert vote(person(project, name), best=best, second=2).state == "validating"
        assert Slot.objects.count() == 1
    doubted = vote(person(project, "f"))
    assert (doubted.state, doubted.showings.get().votes.count()) == ("approved", 4)


def test_an_item_is_dropped_after_its_last_showing(project):
    start_validation(project, replace(ALONE, max_showings=2))
    annotator = person(project, "a")
    vote(annotator, best=1, second=0)
    item = vote(annotator, best=1, second=0)
    assert (item.state, item.reason, item.showings.count()) == ("dropped", "too_many_showings", 2)
    assert next_lease(annotator).showing.item != item


def test_an_item_is_dropped_without_reserves_with_a_bad_true_ending_or_when_flagged(project):
    start_validation(project, ALONE)
    annotator = person(project, "a")
    Lineup.objects.filter(pk=Showing.objects.get(role="real").lineup_id).update(reserves=[])
    assert vote(annotator, "lgggug").reason == "no_reserves"
    assert vote(annotator, "guuuuu", best=1, second=2).reason == "bad_true_ending"
    flagged = vote(annotator, flag="nothing_fits")
    assert (flagged.reason, flagged.showings.get().review) == ("flagged", "flagged")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ((["likely"] * 5, 0, 1), "Rate each of the 6"),
        ((["fine"] * 6, 0, 1), "Rate each of the 6"),
        ((["likely"] * 6, -1, 1), "from the endings shown"),
        ((["likely"] * 6, 1, None), "from the endings shown"),
        ((["likely"] * 6, 2, 2), "must be different"),
        ((["gibberish"] * 6, 0, 1), "best ending gibberish"),
        (((), None, None, "boring"), "A flag is one of"),
    ],
)
def test_a_contradiction_is_refused_and_the_lease_kept(project, bad, message):
    start_validation(project, ALONE)
    annotator = person(project, "a")
    lease = next_lease(annotator)
    with pytest.raises(WorkbenchError, match=message):
        turn(annotator, Answer(lease.token, *bad))
    assert not Vote.objects.exists()
    assert next_lease(annotator) == lease


def test_anothers_token_is_refused(project):
    start_validation(project, ALONE)
    lease = next_lease(person(project, "a"))
    with pytest.raises(WorkbenchError, match="not handed to you"):
        turn(person(project, "b"), answer(lease))


def test_the_true_ending_turns_up_in_every_position(project):
    start_validation(project, plain(batch_size=60))
    leases = [next_lease(person(project, f"p{n}")) for n in range(120)]
    assert {lease.order.index(0) for lease in leases} == set(range(6))


def test_a_skipped_task_goes_to_someone_else_and_never_comes_back(project):
    start_validation(project, ALONE)
    a, b = person(project, "a"), person(project, "b")
    lease = next_lease(a)
    assert turn(a, Answer(lease.token, skip=True)).lease is None
    assert next_lease(b).showing == lease.showing
    assert not Vote.objects.exists()


def test_only_the_last_answer_can_be_corrected_and_the_verdict_follows(project):
    start_validation(project, plain(1))
    annotator = person(project, "a")
    vote(annotator)
    item = vote(annotator, "guuuuu", best=1, second=2)
    first, second = (vote.lease for vote in Vote.objects.order_by("pk"))
    for _ in range(2):
        turn(annotator, answer(second, correction=True))
    item.refresh_from_db()
    annotator.refresh_from_db()
    assert (item.state, item.reason) == ("approved", "")
    assert standings() == ["counted", "superseded", "counted"]
    assert (annotator.answered, annotator.tally.items, annotator.tally.items_right) == (2, 2, 2)
    with pytest.raises(WorkbenchError, match="Only your last answer"):
        turn(annotator, answer(first, "llllll", correction=True))


def test_an_expired_lease_goes_to_another_and_the_late_vote_is_kept_as_surplus(project):
    start_validation(project, ALONE)
    slow, quick = person(project, "slow"), person(project, "quick")
    lease = next_lease(slow)
    assert next_lease(quick) is None
    expire_leases()
    item = vote(quick)
    turn(slow, answer(lease, "lggggg"))
    assert list(slow.votes.values_list("standing", "ratings")) == [("surplus", "lggggg")]
    assert recomputed(item.showings.get()) == "approved"


def test_a_late_vote_takes_a_free_place_before_anyone_elses(project):
    start_validation(project, plain(2, **ONE_ITEM))
    slow, quick = person(project, "slow"), person(project, "quick")
    lease = next_lease(slow)
    expire_leases()
    next_lease(quick)
    turn(slow, answer(lease))
    assert Slot.objects.get().holder == quick
    assert vote(quick).state == "approved"


def test_someone_whose_lease_lapsed_gets_the_same_one_when_a_place_comes_free(project):
    start_validation(project, plain(1, **ONE_ITEM))
    slow = person(project, "slow")
    lease = next_lease(slow)
    expire_leases()
    next_lease(person(project, "other"))
    assert next_lease(slow) is None
    expire_leases()
    assert next_lease(slow) == lease


def test_a_place_that_comes_free_behind_the_cursor_is_found_in_the_end(project):
    start_validation(project, plain(1, batch_size=3, target=3))
    abandoned, steady = next_lease(person(project, "gone")), person(project, "steady")
    vote(steady)
    expire_leases()
    assert [vote(steady) for _ in range(2)][-1] == abandoned.showing.item


def test_nobody_sees_a_source_twice_and_the_owner_learns_why_work_has_stopped(imported):
    project = imported(per_source=3)
    build(project)
    start_validation(project, plain(1, batch_size=60))
    annotator = person(project, "a")
    assert why_stuck(campaign_of(project)) == ""
    sources = [vote(annotator, "llgguu").source for _ in range(20)]
    assert len(set(sources)) == 20
    assert next_lease(annotator) is None
    assert "60 items need people" in why_stuck(campaign_of(project))
    start_validation(project, plain(1, batch_size=60, allow_repeats=True))
    assert next_lease(annotator).is_repeat


def test_changing_the_number_of_people_applies_to_open_items(project):
    start_validation(project, plain(batch_size=2))
    item = vote(person(project, "a"))
    start_validation(project, plain(4, batch_size=2))
    assert Slot.objects.count() == 7
    start_validation(project, plain(1, batch_size=2))
    item.refresh_from_db()
    assert item.state == "approved"
    assert set(Counter(Slot.objects.values_list("showing")).values()) == {1}


@pytest.mark.django_db(transaction=True)
def test_two_tabs_share_one_lease_and_a_double_submit_stores_one_vote(project):
    start_validation(project, plain())
    annotator = person(project, "a")
    race(next_lease, [annotator] * 6)
    turns = race(lambda given: turn(annotator, given), [answer(Lease.objects.get())] * 6)
    assert len({taken.lease for taken in turns}) == 1
    assert (Vote.objects.count(), Slot.objects.count()) == (1, 50 * 3 - 1)


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("most", [3, 6])
def test_thirty_two_racing_annotators_leave_no_item_over_or_under_its_count(imported, most):
    project = imported(100)
    build(project, briefly())
    start_validation(project, plain(3, max_votes=most, max_showings=2, batch_size=100))

    def work(annotator):
        lease = turn(annotator).lease
        while lease:
            dissents = (annotator.pk + lease.showing_id) % 4 == 0
            lease = turn(annotator, answer(lease, best=int(dissents), second=2)).lease

    crowd = [person(project, f"p{n}") for n in range(32)]
    for _ in range(3):  # again for those who found every place held, and left early
        race(work, crowd)
    assert (set(standings()), Slot.objects.count()) == ({"counted"}, 0)
    showings = project.showings.filter(role="real")
    wanted = dict(showings.values_list("pk", "wanted"))
    assert Counter(Vote.objects.values_list("showing", flat=True)) == wanted
    assert (min(wanted.values()), max(wanted.values()) > 3) == (3, most > 3)
    assert max(wanted.values()) <= most
    assert project.items.filter(state__in=("approved", "dropped")).count() == 100
    assert Vote.objects.values("annotator", "showing__item").distinct().count() == len(standings())
