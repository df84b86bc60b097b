"""Choosing an annotator's next task. The caller holds the annotator, and saves them afterwards."""

import random
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, QuerySet, Subquery

from annotation import slots
from annotation.models import Annotator, Campaign, Lease, Role, Showing
from hellaswag.verdicts import NEEDED_WRONG

QUIZ_MISSES = 0.2  # the share of the quiz that may be wrong


@dataclass(frozen=True)
class Task:
    """All that an annotator's browser learns: no ending's rank or author, and no role."""

    token: str
    category: str
    context: str
    opening: str
    endings: list[str]


def task_for(lease: Lease) -> Task:
    content = lease.showing.content
    return Task(
        str(lease.token), content["category"], content["context"], content["opening"], lease.endings
    )


def barred(annotator: Annotator, campaign: Campaign) -> bool:
    paused = annotator.flagged and campaign.pause_careless
    return annotator.excluded or annotator.failed_quiz or paused


def next_lease(annotator: Annotator, campaign: Campaign, rng: random.Random) -> Lease | None:
    """The lease that they hold, or else a new one. None when nothing is free for them."""
    held = annotator.current
    usable = held and not held.skipped and not barred(annotator, campaign)
    if held and usable and held.campaign_id == campaign.pk:
        if held.showing.role != Role.REAL or slots.renew(annotator, held.showing):
            return held
        usable = False
    lease = _quiz(annotator, campaign, rng)
    if lease is None and not barred(annotator, campaign):
        lease = _check(annotator, campaign, rng) or _real(annotator, campaign, rng)
        annotator.handed += lease is not None
        if lease and campaign.quiz_size and annotator.qualified is None:
            annotator.qualified = True  # the project has no quiz questions
    if lease or not usable:  # an idle tab leaves alone what they hold in another campaign
        if held and held != lease:
            slots.release(annotator, held.showing_id)
        annotator.current = lease
    return lease


def _keyed(annotator: Annotator, role: Role) -> QuerySet[Showing]:
    return Showing.objects.filter(project=annotator.project_id, role=role, retired=False).order_by(
        "pk"
    )


def _quiz(annotator: Annotator, campaign: Campaign, rng: random.Random) -> Lease | None:
    if annotator.qualified is not None or annotator.trusted or annotator.excluded:
        return None
    unanswered = _keyed(annotator, Role.QUIZ).exclude(votes__annotator=annotator)
    if annotator.quiz_answered < campaign.quiz_size and (questions := list(unanswered)):
        return _hand(annotator, campaign, rng.choice(questions), rng, perhaps_lapsed=True)
    if annotator.quiz_answered:
        misses = annotator.quiz_answered - annotator.quiz_right
        annotator.qualified = misses <= QUIZ_MISSES * annotator.quiz_answered
    return None


def _check(annotator: Annotator, campaign: Campaign, rng: random.Random) -> Lease | None:
    """One task at a random place in every run of `check_every`, so that none can be foreseen."""
    if not (every := campaign.check_every):
        return None
    run = annotator.handed - annotator.handed % every
    if annotator.next_check is None:
        annotator.next_check = run + rng.randrange(every)
    if annotator.handed < annotator.next_check:
        return None
    work_remains = Exists(campaign.slots.all())
    # As a value, since PostgreSQL may answer NOT EXISTS by reading the annotator's whole history.
    seen = Subquery(annotator.leases.filter(source=OuterRef("source")).values("pk")[:1])
    checks = list(
        _keyed(annotator, Role.CHECK).alias(seen=seen).filter(work_remains, seen=None)[:8]
    )
    annotator.next_check = run + every + rng.randrange(every)
    return _hand(annotator, campaign, rng.choice(checks), rng) if checks else None


def _real(annotator: Annotator, campaign: Campaign, rng: random.Random) -> Lease | None:
    if (claim := slots.claim(annotator, campaign)) is None:
        return None
    annotator.cursor = claim.slot_id
    return _hand(
        annotator,
        campaign,
        claim.showing,
        rng,
        is_repeat=claim.source_seen,
        perhaps_lapsed=claim.showing_seen,
    )


def _hand(
    annotator: Annotator,
    campaign: Campaign,
    showing: Showing,
    rng: random.Random,
    *,
    is_repeat: bool = False,
    perhaps_lapsed: bool = False,
) -> Lease:
    size = 1 + NEEDED_WRONG if campaign.kind == Campaign.Kind.CHOOSE else len(showing.endings)
    order = rng.sample(range(size), size)
    # Someone who let a lease lapse gets the same token and order again.
    if perhaps_lapsed and (lapsed := annotator.leases.filter(showing=showing).first()):
        if lapsed.campaign_id != campaign.pk:  # a quiz question, left in the other kind of task
            lapsed.campaign, lapsed.order = campaign, order
            lapsed.save(update_fields=["campaign", "order"])
        return lapsed
    return Lease.objects.create(
        annotator=annotator,
        showing=showing,
        campaign=campaign,
        source=showing.source,
        order=order,
        is_repeat=is_repeat,
    )
