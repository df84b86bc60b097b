"""What happens to an item once its showing has all its votes."""

from django.db import transaction
from django.utils import timezone

from annotation.models import Campaign, Rating, Showing, Vote
from annotation.showings import add_slots, show
from corpus.lineups import append_lineups
from corpus.models import Ending, Item, Lineup, Reason, State
from hellaswag.verdicts import NEEDED_WRONG, SHOWN_WRONG, Decision, Outcome, Verdict, decide


def compute(showing: Showing) -> Decision:
    """From the stored votes alone, so it can be repeated at any time."""
    counted = Vote.objects.filter(standing=Vote.Standing.COUNTED)
    so_far = Rating.objects.filter(
        ending__in=showing.endings,
        vote__standing=Vote.Standing.COUNTED,
        vote__lease__showing__number__lte=showing.number,
    )
    ratings: dict[int, list[str]] = {ending_id: [] for ending_id in showing.endings}
    for ending_id, value in so_far.values_list("ending", "value"):
        ratings[ending_id].append(value)
    bests = list(counted.filter(lease__showing=showing).values_list("best", flat=True))
    return decide(showing.endings[0], ratings, bests)


def settle(item: Item, showing: Showing) -> None:
    """Approve the item, drop it, or show it again with reserves. The caller holds its lock."""
    decision = compute(showing)
    showing.outcome, showing.decided_at = decision.outcome, timezone.now()
    showing.agreement, showing.rating_agreement = decision.agreement, decision.rating_agreement
    showing.save(update_fields=["outcome", "decided_at", "agreement", "rating_agreement"])
    for verdict in set(decision.endings.values()):
        ids = [pk for pk, given in decision.endings.items() if given == verdict]
        Ending.objects.filter(pk__in=ids).update(verdict=verdict)

    lineup = item.current  # its reserves may have been ranked again since the showing opened
    shown = zip(lineup.wrong, showing.endings[1:], strict=True)
    standing = [position for position, pk in shown if decision.endings[pk] == Verdict.STANDS]
    ranked = [*standing, *lineup.reserves]
    if decision.outcome == Outcome.APPROVED:
        final = Lineup(
            item=item, wrong=standing, reserves=lineup.reserves, cause=Lineup.Cause.VALIDATION
        )
        append_lineups([final])
        item.state = State.APPROVED
    elif decision.outcome == Outcome.BAD_TRUE_ENDING:
        item.state, item.reason = State.DROPPED, Reason.BAD_TRUE_ENDING
    elif showing.number >= showing.campaign.max_showings:
        item.state, item.reason = State.DROPPED, Reason.TOO_MANY_SHOWINGS
    elif len(ranked) < NEEDED_WRONG or ranked[:SHOWN_WRONG] == standing:
        # With no newcomer, asking again would only be asking until the answer suits.
        item.state, item.reason = State.DROPPED, Reason.NO_RESERVES
    else:
        show(showing.campaign, item, ranked, showing.number + 1)
    item.save(update_fields=["state", "reason"])


@transaction.atomic
def resize_open_showings(campaign: Campaign) -> None:
    """Make open showings want the campaign's number of votes. No vote already cast is undone."""
    wanted = campaign.votes_per_item
    for showing in campaign.showings.filter(outcome="").order_by("item__number"):
        item = Item.objects.select_for_update(no_key=True).get(pk=showing.item_id)
        slots = list(showing.slots.select_for_update().order_by("pk"))
        unfilled = sorted((s for s in slots if s.vote_id is None), key=lambda s: s.holder_id or 0)
        if not unfilled:  # decided while we waited for the lock
            continue
        add_slots(showing, item, wanted - len(slots))
        needless = unfilled[: max(0, len(slots) - wanted)]
        showing.slots.filter(pk__in=[slot.pk for slot in needless]).delete()
        if len(needless) == len(unfilled):
            settle(item, showing)
