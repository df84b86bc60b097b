"""Keeping a platform's HITs or study in step with the need for votes, within the budget.

`plan` decides and sets the money aside, `align` tells the platform, and `survey` reads what the
platform has. Money is released only by a survey, so a lost reply or a crash can never overspend.
"""

import math
from datetime import datetime

from django.db import transaction
from django.db.models import Count, Q
from django.utils import timezone

from annotation.crowds import budgets, sittings
from annotation.crowds.base import Census, Platform
from annotation.crowds.calls import RefusedError
from annotation.crowds.payments import settling_time
from annotation.models import Payment, Posting, Recruitment, Sitting

Status = Sitting.Status


def sittings_wanted(recruitment: Recruitment) -> int:
    """How many people could be put to work now. Each can fill one slot of a showing."""
    tasks = recruitment.tasks or 1
    free = recruitment.campaign.slots.filter(Q(held_until=None) | Q(held_until__lt=timezone.now()))
    enough = free.order_by("pk").values("pk")[: tasks * recruitment.at_once]
    by_showing = free.filter(pk__in=enough).values("showing").annotate(count=Count("pk"))
    counts = [row["count"] for row in by_showing]
    return min(recruitment.at_once, max([math.ceil(sum(counts) / tasks), *counts]))


def _is_quiet(posting: Posting, at: datetime) -> bool:
    """Whether every call that might change it was over by then."""
    return posting.called_at is None or posting.called_at + settling_time() <= at


def survey(platform: Platform, posting: Posting) -> None:
    started = timezone.now()
    if not posting.remote_id and not _recover(platform, posting, started):
        return
    census = platform.survey(posting)
    sittings.observe(posting, census.submissions)
    _store(posting, census, started)


def _recover(platform: Platform, posting: Posting, started: datetime) -> bool:
    """Look for a posting whose creation got no reply."""
    unmoved = Posting.objects.filter(pk=posting.pk, remote_id="", called_at=posting.called_at)
    if posting.called_at and (found := platform.find(posting)):
        unmoved.update(remote_id=found)
        posting.refresh_from_db()
    elif _is_quiet(posting, started):
        unmoved.update(called_at=None)  # it was never created, so it may be now
        Posting.objects.filter(pk=posting.pk, remote_id="", called_at=None, is_open=False).delete()
    return bool(posting.remote_id)


@transaction.atomic
def _store(posting: Posting, census: Census, started: datetime) -> None:
    recruitment = budgets.lock(posting.recruitment)
    posting.refresh_from_db()
    if posting.called_at and posting.called_at > started:
        return
    quiet = _is_quiet(posting, started)
    # When it was full, its standing was never seen, and a return may have revealed it only now.
    was_on_offer = posting.aligned and posting.is_open and posting.free > 0
    if quiet and was_on_offer and census.is_open is False and census.free:
        pause(recruitment, "The platform has paused, stopped or expired its offer.")
    statuses = [submission.status for submission in census.submissions]
    posting.seen_places, posting.free, posting.working = census.places, census.free, census.working
    posting.seen_open = posting.is_open if census.is_open is None else census.is_open
    posting.payable = statuses.count(Status.SUBMITTED) + statuses.count(Status.APPROVED)
    if census.places > posting.places or (quiet and not posting.is_open):
        posting.places = census.places
    posting.held = posting.exposure if quiet else max(posting.held, posting.exposure)
    can_change = posting.exposure > statuses.count(Status.APPROVED)
    # A timed-out submission can still be approved there, and must not get a part payment as well.
    can_change |= posting.sittings.filter(payments__state__in=Payment.UNSENT).exists()
    posting.dormant = quiet and posting.aligned and not can_change
    posting.save()


def pause(recruitment: Recruitment, notice: str) -> None:
    running = Recruitment.objects.filter(pk=recruitment.pk, state=Recruitment.State.RUNNING)
    running.update(state=Recruitment.State.PAUSED, notice=notice)


@transaction.atomic
def plan(platform: Platform, *, may_grow: bool) -> None:
    recruitment = budgets.lock(platform.recruitment)
    postings = list(recruitment.postings.order_by("pk"))
    left = budgets.spending(recruitment).left
    hiring = recruitment.state == Recruitment.State.RUNNING and left >= 0
    wanted = sittings_wanted(recruitment) if hiring else 0
    short = wanted - sum(posting.working + _on_offer(posting) for posting in postings)
    for posting in reversed(postings):
        surplus = _on_offer(posting) and _on_offer(posting) <= -short
        if posting.is_open and (surplus or not wanted):
            short += _on_offer(posting)
            _want(posting, posting.places, is_open=False)
    if short > 0 and may_grow and all(posting.aligned for posting in postings):
        _grow(recruitment, postings, platform.most_places, short, left // recruitment.place_cost)


def _on_offer(posting: Posting) -> int:
    return posting.is_open * (posting.free + max(0, posting.places - posting.seen_places))


def _want(posting: Posting, places: int, *, is_open: bool) -> None:
    posting.places, posting.is_open, posting.dormant = places, is_open, False
    posting.held = max(posting.held, posting.exposure)
    posting.save(update_fields=["places", "is_open", "dormant", "held"] if posting.pk else None)


def _grow(
    recruitment: Recruitment, postings: list[Posting], most: int | None, short: int, affordable: int
) -> None:
    """Reopen and extend what there is, before posting more."""
    fresh = math.ceil(short / most) if most else int(not postings)
    for posting in [*postings, *(Posting(recruitment=recruitment) for _ in range(fresh))]:
        # Places cannot be taken away, so reopening offers every one that is free.
        reopened = 0 if posting.is_open else posting.free
        spare = affordable + posting.held - posting.exposure - reopened
        if short <= 0 or spare < 0 or (most and reopened > short):
            continue
        added = max(0, min(short - reopened, spare, most - posting.places if most else short))
        if reopened or added:
            affordable += posting.held
            _want(posting, posting.places + added, is_open=True)
            affordable -= posting.held
            short -= reopened + added


def align(platform: Platform, posting: Posting, *, may_grow: bool) -> None:
    """Make the call that the posting needs next, if any."""
    if posting.aligned or (posting.is_open and not may_grow):
        return
    if not posting.is_open:
        if posting.seen_open and _begin_call(posting):
            platform.set_open(posting, False)
        return
    try:
        if not posting.remote_id:
            if posting.called_at is None and _begin_call(posting):
                Posting.objects.filter(pk=posting.pk).update(remote_id=platform.create(posting))
        elif _begin_call(posting):
            if posting.places > posting.seen_places:
                platform.enlarge(posting)
            else:
                platform.set_open(posting, True)
    except RefusedError as error:  # such as for want of funds, which a person must mend
        pause(posting.recruitment, str(error))
        raise


def _begin_call(posting: Posting) -> bool:
    """False if another process has changed it, or begun a call, since it was read."""
    wanted = {"places": posting.places, "is_open": posting.is_open}
    unmoved = Posting.objects.filter(pk=posting.pk, called_at=posting.called_at, **wanted)
    return bool(unmoved.update(called_at=timezone.now(), dormant=False))


def describe_hiring(recruitment: Recruitment) -> str:
    """What is on offer, or why nothing is."""
    postings = list(recruitment.postings.all())
    offered = sum(posting.free for posting in postings if posting.seen_open)
    text = f"{offered} place(s) on offer, {sum(p.working for p in postings)} at work."
    if any(not posting.aligned for posting in postings):
        return f"{text} The platform has yet to confirm a change."
    if offered or recruitment.state != Recruitment.State.RUNNING:
        return text
    if not sittings_wanted(recruitment):
        return f"{text} No votes are wanted just now."
    # A study can only be resumed with all of its free places.
    needed = max([1, *(p.free for p in postings if recruitment.crowd == "prolific")])
    if budgets.spending(recruitment).left < needed * recruitment.place_cost:
        return f"{text} More votes are wanted, but the budget has no room for {needed} more."
    return text
