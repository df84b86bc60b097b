"""What happens to a showing once it has the votes that it asked for. The caller holds it."""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.utils import timezone

from annotation import ballots, slots
from annotation.models import Campaign, Showing, Sitting, Slot, Standing
from annotation.showings import (
    DECISION_FIELDS,
    lock_item,
    lock_latest,
    lock_showing,
    set_lineup,
    show_again,
    store_verdicts,
)
from corpus.models import Item, Lineup, Reason, State
from hellaswag.verdicts import NEEDED_WRONG, SHOWN_WRONG, Decision, Outcome, Verdict

_OVERTURNED = (Outcome.APPROVED, Outcome.REPLACE)
_REASONS = {
    Outcome.BAD_TRUE_ENDING: Reason.BAD_TRUE_ENDING,
    Outcome.FLAGGED: Reason.FLAGGED,
}


def proceed(showing: Showing, campaign: Campaign, rows: Sequence[ballots.Row]) -> None:
    """Its last slot has been filled: ask for one more vote, or decide."""
    decision = _decision(showing, campaign, rows)
    if decision is None:
        showing.wanted += 1
        showing.save(update_fields=["wanted", "review"])
        Slot.objects.bulk_create(slots.new_slots(showing, 1))
    else:
        _settle(showing, campaign, decision)


def reconsider(showing: Showing, campaign: Campaign) -> None:
    """Its votes or the rules have changed. It is its item's latest, and may be decided already."""
    if showing.overruled:
        return
    spare = showing.votes.filter(
        standing=Standing.SURPLUS, annotator__excluded=False, lease__skipped=False
    ).exclude(sitting__status=Sitting.Status.CLAIMED)
    for late in [*spare.order_by("pk").values_list("pk", flat=True), None]:
        rows = ballots.rows_for(showing)
        votes, waits = ballots.placed(showing, rows), ballots.awaits_confirmation(showing, rows)
        decision = None if waits else _decision(showing, campaign, rows)
        overturns = decision and (showing.outcome, decision.outcome) == _OVERTURNED
        if overturns and votes < campaign.max_votes:
            decision = None  # a replacement cannot be undone, so hear one more person first
        if decision or late is None or (waits and votes >= campaign.min_votes):
            break
        showing.votes.filter(pk=late).update(standing=Standing.COUNTED)  # it is paid for already
    showing.wanted = votes if decision else max(votes + (not waits), campaign.min_votes)
    slots.resize(showing, showing.wanted - votes)
    if showing.review == Showing.Review.DISPUTED:
        showing.review = ""
    if showing.outcome and not decision:
        _reopen(showing)
    showing.save(update_fields=["wanted", *DECISION_FIELDS])
    if decision:
        _settle(showing, campaign, decision)


def reconsider_votes_on(showing: Showing) -> None:
    """For any real showing. An earlier one stays replaced, but its ratings reach the latest."""
    latest = lock_latest(showing.item_id) if showing.item_id else lock_showing(showing.pk)
    if latest.pk != showing.pk:
        decision = ballots.compute(showing, showing.campaign, ballots.rows_for(showing))
        Showing.objects.filter(pk=showing.pk).update(agreement=decision and decision.agreement)
    reconsider(latest, latest.campaign)


@transaction.atomic
def reconsider_open_showings(campaign: Campaign) -> None:
    ids = campaign.slots.order_by("showing").values_list("showing", flat=True).distinct()
    for pk in list(ids):
        showing = lock_showing(pk)
        if not showing.outcome:
            reconsider(showing, campaign)


def has_newcomer(standing: Sequence[int], ranked: Sequence[int]) -> bool:
    """Whether a replacement can be shown. With none, it would be asking until the answer suits."""
    return len(ranked) >= NEEDED_WRONG and ranked[:SHOWN_WRONG] != standing


def _decision(showing: Showing, campaign: Campaign, rows: Sequence[ballots.Row]) -> Decision | None:
    """None while more votes are wanted."""
    votes = ballots.counted(showing, rows)
    if campaign.kind == Campaign.Kind.CHOOSE:
        return Decision(Outcome.MEASURED, [], [], 1, 0) if votes >= campaign.max_votes else None
    decision = ballots.compute(showing, campaign, rows)
    if decision is None or campaign.stopping.wants_more(votes, decision.confidence):
        return None
    return decision


def _settle(showing: Showing, campaign: Campaign, decision: Decision) -> None:
    showing.outcome, showing.decided_at = decision.outcome, timezone.now()
    if decision.outcome == Outcome.MEASURED:
        showing.save(update_fields=DECISION_FIELDS)
        return
    showing.agreement, showing.confidence = decision.agreement, decision.confidence
    item = lock_item(showing)  # its reserves may have been ranked again since the showing opened
    verdicts = dict(zip(showing.wrong, decision.endings[1:], strict=True))
    standing = [position for position in showing.wrong if verdicts[position] == Verdict.STANDS]
    ranked = [*standing, *item.current.reserves]
    reason = _REASONS.get(decision.outcome)
    if decision.outcome == Outcome.REPLACE:
        if not has_newcomer(standing, ranked):
            reason = Reason.NO_RESERVES
        elif showing.number >= campaign.max_showings:
            reason = Reason.TOO_MANY_SHOWINGS
        else:
            show_again(campaign, item, showing, ranked, verdicts)
            return
    if decision.confidence < campaign.confidence and showing.wanted > 1:
        showing.review = showing.review or Showing.Review.DISPUTED
    showing.save(update_fields=DECISION_FIELDS)
    if reason:
        store_verdicts(item, verdicts)
        drop(item, reason)
    else:
        approve(item, [showing.wrong[rank - 1] for rank in decision.standing], verdicts)


def approve(item: Item, wrong: Sequence[int], verdicts: Mapping[int, Verdict]) -> None:
    store_verdicts(item, verdicts)
    _restate(item, wrong, State.APPROVED)


def drop(item: Item, reason: Reason) -> None:
    item.state, item.reason = State.DROPPED, reason
    item.save(update_fields=["state", "reason"])


def _reopen(showing: Showing) -> None:
    showing.outcome, showing.agreement, showing.confidence, showing.decided_at = (
        "",
        None,
        None,
        None,
    )
    if showing.item_id:
        item = lock_item(showing)
        store_verdicts(item, dict.fromkeys(showing.wrong, ""))
        _restate(item, showing.wrong, State.VALIDATING)


def _restate(item: Item, wrong: Sequence[int], state: State) -> None:
    reserves, cause = item.current.reserves, Lineup.Cause.VALIDATION
    set_lineup(item, Lineup(item=item, wrong=list(wrong), reserves=reserves, cause=cause), state)
