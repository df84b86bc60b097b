"""Handing out work."""

import random
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from annotation.models import Annotator, Campaign, Lease, Slot
from corpus.models import Ending, Project
from corpus.projects import lock_project
from hellaswag.errors import WorkbenchError

LEASE_TIME = timedelta(minutes=15)


@dataclass(frozen=True)
class Task:
    """All that an annotator's browser learns: no ending's id, rank or author."""

    token: str
    category: str
    context: str
    opening: str
    endings: list[str]


def annotator_for(project: Project, user: User) -> Annotator:
    if project.simulated:
        raise WorkbenchError("This project was validated by simulation, so people cannot rate it.")
    if known := project.annotators.filter(user=user).first():
        return known
    with transaction.atomic():
        lock_project(project)
        return Annotator.objects.get_or_create(project=project, user=user)[0]


def available_slots(annotator: Annotator) -> QuerySet[Slot]:
    """Unfilled slots that this annotator may fill, held by someone else or not."""
    history = Lease.objects.filter(annotator=annotator)
    answered = history.filter(showing=OuterRef("showing"), vote__isnull=False)
    gives_away = history.filter(source=OuterRef("source")).exclude(showing=OuterRef("showing"))
    lenient = Campaign.objects.filter(showings=OuterRef("showing"), allow_repeats=True)
    unfilled = Slot.objects.filter(project=annotator.project_id, vote=None)
    return unfilled.filter(~Exists(answered), ~Exists(gives_away) | Exists(lenient))


@transaction.atomic
def next_lease(annotator: Annotator, rng: random.Random | None = None) -> Lease | None:
    """The lease that the annotator holds, or else a new one. None when nothing is free for them."""
    # Two tabs of one person take turns here, and so end up with the same lease.
    Annotator.objects.select_for_update(no_key=True).get(pk=annotator.pk)
    now = timezone.now()
    slot = annotator.held_slots.filter(vote=None).select_for_update(no_key=True).first()
    if slot is None:
        free = available_slots(annotator).filter(Q(held_until=None) | Q(held_until__lt=now))
        slot = free.select_for_update(skip_locked=True, no_key=True).order_by("pk").first()
    if slot is None:
        return None
    slot.holder, slot.held_until = annotator, now + LEASE_TIME
    slot.save(update_fields=["holder", "held_until"])
    # Someone who let a lease lapse gets the same token and order again.
    if lease := annotator.leases.filter(showing=slot.showing_id).first():
        return lease
    endings = slot.showing.endings
    return Lease.objects.create(
        annotator=annotator,
        showing=slot.showing,
        source=slot.source,
        order=(rng or random.SystemRandom()).sample(endings, len(endings)),
        is_repeat=annotator.leases.filter(source=slot.source).exists(),
    )


def task_for(lease: Lease) -> Task:
    item = lease.showing.item
    texts = dict(Ending.objects.filter(pk__in=lease.order).values_list("pk", "text"))
    endings = [texts[pk] for pk in lease.order]
    return Task(str(lease.token), item.category, item.context, item.opening, endings)
