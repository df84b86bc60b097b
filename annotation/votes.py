"""Storing an answer, exactly once. The caller holds the annotator, and saves them afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet, UUIDField
from django.utils import timezone

from annotation import ballots, leases, people, slots, verdicts
from annotation.models import (
    PLACED,
    Annotator,
    Campaign,
    Flag,
    Lease,
    Role,
    Showing,
    Sitting,
    Standing,
    Vote,
)
from annotation.precompiled import Parameter, Precompiled
from hellaswag.errors import WorkbenchError
from hellaswag.verdicts import Rating


@dataclass(frozen=True)
class Answer:
    """Positions count from 0, in the order that the annotator saw. A flag needs no more."""

    token: UUID | str
    ratings: Sequence[str] = ()
    best: int | None = None
    second: int | None = None
    flag: str = ""
    comment: str = ""
    skip: bool = False
    correction: bool = False  # of their last answer
    seconds: float | None = None  # only for a simulated annotator; people are timed


@Precompiled
def _lock_lease() -> QuerySet[Lease]:
    found = Lease.objects.filter(
        token=Parameter("token", UUIDField()),
        annotator=Parameter("annotator"),
        campaign=Parameter("campaign"),
    )
    return found.select_related("showing").select_for_update(no_key=True, of=["showing"])


def submit(
    annotator: Annotator, campaign: Campaign, answer: Answer, sitting: Sitting | None
) -> Lease:
    """Sending a lease's answer again stores nothing."""
    # Votes on one showing take turns, so that exactly one of them is the last.
    if not (found := _lock_lease(token=answer.token, annotator=annotator.pk, campaign=campaign.pk)):
        raise WorkbenchError("This task was not handed to you. Reload the page.")
    lease = found[0]
    showing = lease.showing
    is_real = showing.role == Role.REAL
    rows = ballots.rows_for(showing) if is_real else []
    if (
        any((row.showing, row.annotator) == (showing.pk, annotator.pk) for row in rows)
        if is_real
        else showing.votes.filter(annotator=annotator).exists()
    ):
        if answer.correction:
            _correct(annotator, campaign, lease, answer, sitting)
    elif answer.skip:
        _skip(annotator, campaign, lease, answer.comment if _is_vouched(sitting) else "")
    else:
        _cast(annotator, campaign, lease, _vote(lease, campaign, answer, sitting), rows)
    if annotator.current_id == lease.pk:
        annotator.current = None
    return lease


def _is_vouched(sitting: Sitting | None) -> bool:
    return sitting is None or sitting.standing == Standing.COUNTED


def _check(answer: Answer, count: int, campaign: Campaign) -> None:
    if campaign.kind == Campaign.Kind.CHOOSE:
        if answer.best not in range(count):
            raise WorkbenchError("Choose one of the endings shown.")
        return
    if len(answer.ratings) != count or not set(answer.ratings) <= set(Rating):
        raise WorkbenchError(f"Rate each of the {count} endings likely, unlikely or gibberish.")
    if answer.best is None or not {answer.best, answer.second} <= set(range(count)):
        raise WorkbenchError("Pick the best and the second best from the endings shown.")
    if answer.best == answer.second:
        raise WorkbenchError("The best and the second best must be different endings.")
    if answer.ratings[answer.best] == Rating.GIBBERISH:
        raise WorkbenchError(
            "You rated your best ending gibberish. Change the rating or the pick, or choose "
            "\N{LEFT DOUBLE QUOTATION MARK}No ending fits\N{RIGHT DOUBLE QUOTATION MARK}."
        )


def _vote(lease: Lease, campaign: Campaign, answer: Answer, sitting: Sitting | None) -> Vote:
    seconds = answer.seconds or (timezone.now() - lease.created_at).total_seconds()
    vote = Vote(
        lease=lease,
        showing=lease.showing,
        annotator_id=lease.annotator_id,
        sitting=sitting,
        comment=answer.comment,
        seconds=seconds,
    )
    if answer.flag:
        if answer.flag not in Flag.values:
            raise WorkbenchError(f"A flag is one of: {', '.join(Flag.values)}.")
        vote.flag = answer.flag
        return vote
    _check(answer, len(lease.order), campaign)
    vote.best = lease.order[answer.best]
    if campaign.kind == Campaign.Kind.RATE:
        vote.second = lease.order[answer.second]
        vote.ratings = "".join(
            r[0] for _, r in sorted(zip(lease.order, answer.ratings, strict=True))
        )
    return vote


def _cast(
    annotator: Annotator, campaign: Campaign, lease: Lease, vote: Vote, rows: list[ballots.Row]
) -> None:
    showing = lease.showing
    closed = showing.outcome or lease.skipped
    room = 0 if closed else showing.wanted - ballots.placed(showing, rows)
    vote.standing = vote.sitting.standing if vote.sitting else Standing.COUNTED
    if vote.standing in PLACED and showing.role == Role.REAL and room <= 0:
        vote.standing = Standing.SURPLUS
    elif vote.standing == Standing.COUNTED and annotator.excluded:
        vote.standing = Standing.EXCLUDED
    vote.save()
    if vote.sitting:
        vote.sitting.answered += 1
    if showing.role == Role.QUIZ:
        annotator.quiz_answered += 1
        annotator.quiz_right += vote.best == 0
        return
    annotator.last = lease
    annotator.answered += 1
    annotator.changes += 1
    people.add_to_tally(annotator, campaign, vote)
    if showing.role == Role.CHECK:
        return
    needs_review = _is_vouched(vote.sitting) and ask_for_review(showing, vote.flag, vote.comment)
    if vote.standing in PLACED:
        slots.fill(annotator, showing)
        cast = (showing.pk, annotator.pk, vote.standing, vote.ratings, vote.best)
        rows.append(ballots.Row(*cast, showing.wrong, annotator.confusions))
        if room == 1 and not ballots.awaits_confirmation(showing, rows):
            verdicts.proceed(showing, campaign, rows)
            return
    if needs_review:
        showing.save(update_fields=["review"])


def ask_for_review(showing: Showing, flag: str, comment: str) -> bool:
    if not (showing.item_id and (flag or comment)):
        return False
    showing.review = Showing.Review.FLAGGED if flag else showing.review or Showing.Review.COMMENTED
    return True


def _skip(annotator: Annotator, campaign: Campaign, lease: Lease, comment: str) -> None:
    # Human accuracy would be flattered if only those who felt sure answered.
    if lease.showing.role == Role.QUIZ or campaign.kind == Campaign.Kind.CHOOSE:
        raise WorkbenchError("This task cannot be skipped. Give your best guess.")
    lease.skipped, lease.comment = True, comment
    lease.save(update_fields=["skipped", "comment"])
    slots.release(annotator, lease.showing_id)
    if ask_for_review(lease.showing, "", comment):
        lease.showing.save(update_fields=["review"])


def _correct(
    annotator: Annotator, campaign: Campaign, lease: Lease, answer: Answer, sitting: Sitting | None
) -> None:
    if annotator.last_id != lease.pk or answer.skip:
        raise WorkbenchError("Only your last answer can be corrected, and only by another answer.")
    old = lease.showing.votes.exclude(standing=Standing.SUPERSEDED).get(lease=lease)
    new = _vote(lease, campaign, answer, sitting)
    said = ("ratings", "best", "second", "flag", "comment")
    if all(getattr(old, field) == getattr(new, field) for field in said):
        return
    # Someone paused could otherwise try each ending until their tasks came back.
    if lease.skipped or leases.barred(annotator, campaign) or old.sitting_id != new.sitting_id:
        raise WorkbenchError("This answer can no longer be corrected.")
    new.standing, new.seconds = old.standing, old.seconds
    Vote.objects.filter(pk=old.pk).update(standing=Standing.SUPERSEDED)
    new.save()
    annotator.changes += 1
    people.tally_again(annotator)
    if _is_vouched(sitting) and ask_for_review(lease.showing, new.flag, new.comment):
        lease.showing.save(update_fields=["review"])
    if lease.showing.role == Role.REAL and new.standing == Standing.COUNTED:
        verdicts.reconsider_votes_on(lease.showing)
