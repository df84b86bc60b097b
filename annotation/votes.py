"""Storing an answer, exactly once."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from annotation.models import Annotator, Lease, Rating, Slot, Vote
from annotation.verdicts import settle
from corpus.models import Item, Project
from hellaswag import verdicts
from hellaswag.errors import WorkbenchError


@dataclass(frozen=True)
class Answer:
    """Positions count from 0, in the order that the annotator saw."""

    ratings: Sequence[str]
    best: int
    second: int


@dataclass(frozen=True)
class Receipt:
    vote: Vote
    decided: bool = False  # this vote was the last one that its showing needed


def _check(answer: Answer, count: int) -> None:
    if len(answer.ratings) != count or not set(answer.ratings) <= set(verdicts.Rating):
        raise WorkbenchError(f"Rate each of the {count} endings likely, unlikely or gibberish.")
    if not (0 <= answer.best < count and 0 <= answer.second < count):
        raise WorkbenchError("Pick the best and the second best from the endings shown.")
    if answer.best == answer.second:
        raise WorkbenchError("The best and the second best must be different endings.")
    # When all are gibberish, one of them still has to be picked.
    if answer.ratings[answer.best] == verdicts.Rating.GIBBERISH and len(set(answer.ratings)) > 1:
        raise WorkbenchError("You rated your best ending gibberish. Change the rating or the pick.")


@transaction.atomic
def cast_vote(annotator: Annotator, token: UUID | str, answer: Answer) -> Receipt:
    """Sending a lease's answer again returns the first one's receipt, and stores nothing."""
    # The same lock as in `next_lease`, so a second tab cannot claim a place while this one fills.
    Annotator.objects.select_for_update(no_key=True).get(pk=annotator.pk)
    lease = annotator.leases.select_related("showing__campaign").filter(token=token).first()
    if lease is None:
        raise WorkbenchError("This task was not handed to you. Reload the page for your next one.")
    if earlier := Vote.objects.filter(lease=lease).first():
        return Receipt(earlier)
    _check(answer, len(lease.order))
    if (
        annotator.user_id
        and Project.objects.filter(pk=annotator.project_id, simulated=True).exists()
    ):
        raise WorkbenchError("This project was validated by simulation, so people cannot rate it.")
    # Votes on one item take turns, so that exactly one of them is the last.
    item = Item.objects.select_for_update(no_key=True).get(pk=lease.showing.item_id)
    unfilled = list(
        lease.showing.slots.filter(vote=None).select_for_update(no_key=True).order_by("pk")
    )
    vote = _store(lease, answer, Vote.Standing.COUNTED if unfilled else Vote.Standing.SURPLUS)
    if unfilled:
        slot = _place_for(annotator, unfilled)
        Slot.objects.filter(pk=slot.pk).update(vote=vote, holder=None, held_until=None)
    if len(unfilled) == 1:
        settle(item, lease.showing)
    return Receipt(vote, decided=len(unfilled) == 1)


def _place_for(annotator: Annotator, unfilled: Sequence[Slot]) -> Slot:
    """Their own. A late vote takes a free place, or else the one that was taken most recently."""
    now = timezone.now()

    def preference(slot: Slot) -> tuple[bool, bool, float]:
        remaining = (slot.held_until - now).total_seconds() if slot.held_until else 0.0
        return slot.holder_id == annotator.pk, remaining <= 0, remaining

    return max(unfilled, key=preference)


def _store(lease: Lease, answer: Answer, standing: Vote.Standing) -> Vote:
    vote = Vote.objects.create(
        lease=lease,
        best_id=lease.order[answer.best],
        second_id=lease.order[answer.second],
        standing=standing,
    )
    Rating.objects.bulk_create(
        Rating(vote=vote, ending_id=ending_id, value=value)
        for ending_id, value in zip(lease.order, answer.ratings, strict=True)
    )
    return vote
