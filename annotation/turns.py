"""One turn of an annotator: store their answer, if any, and hand out their next task.

The page, the terminal and the simulation all come through `take_turn`.
"""

import random
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from annotation import leases, people, slots, votes
from annotation.models import Annotator, Campaign, Lease, Recruitment, Role, Sitting
from annotation.precompiled import Parameter, Precompiled
from corpus.models import Member, State
from hellaswag.errors import WorkbenchError

Outcome = Sitting.Outcome
_SYSTEM = random.SystemRandom()
_FIELDS = [field.attname for field in Annotator._meta.fields]


@Precompiled
def _lock_annotator() -> QuerySet[Annotator]:
    member = Exists(Member.objects.filter(project=OuterRef("project"), user=OuterRef("user")))
    admitted = Q(user=None) | Q(user__is_active=True) & (Q(user__is_superuser=True) | member)
    found = Annotator.objects.filter(admitted, pk=Parameter("pk"))
    return people.locked(found).select_related("campaign", "project")


@Precompiled
def _sitting() -> QuerySet[Sitting]:
    """Whoever changes a sitting holds its annotator."""
    return Sitting.objects.filter(pk=Parameter("pk")).select_related("recruitment")


@dataclass(frozen=True)
class Feedback:
    """After a quiz question, and never after any other."""

    right: bool
    true: int
    explanation: str


@dataclass(frozen=True)
class Turn:
    annotator: Annotator
    campaign: Campaign
    lease: Lease | None
    feedback: Feedback | None = None
    sitting: Sitting | None = None


@transaction.atomic
def take_turn(
    annotator_id: int,
    campaign_id: int,
    answer: votes.Answer | None = None,
    *,
    consent: bool = False,
    sitting_id: int | None = None,
    epoch: int | None = None,
    rng: random.Random = _SYSTEM,
) -> Turn:
    """Raises Annotator.DoesNotExist for someone who is no longer a member, or of another epoch."""
    # Two tabs of one person take turns here, and so end up with the same lease.
    found = _lock_annotator(pk=annotator_id)
    if not found or epoch not in (None, found[0].project.epoch):
        raise Annotator.DoesNotExist
    annotator = found[0]
    before = vars(annotator).copy()
    if annotator.project.simulated and not annotator.simulated_as:
        raise WorkbenchError(people.SIMULATED)
    campaign = annotator.campaign
    if campaign is None or campaign.pk != campaign_id:
        campaign = annotator.project.campaigns.get(pk=campaign_id)
        annotator.campaign, annotator.cursor = campaign, 0
    if consent and annotator.consented_at is None:
        annotator.consented_at, annotator.consented_to = timezone.now(), campaign.consent
    feedback = lease = None
    sitting = _sitting(pk=sitting_id)[0] if sitting_id else None
    if answer:
        feedback = _feedback(votes.submit(annotator, campaign, answer, sitting))
    if annotator.consented_at and (sitting is None or _wants_a_task(sitting)):
        lease = leases.next_lease(annotator, campaign, rng)
    annotator.save(update_fields=[f for f in _FIELDS if getattr(annotator, f) != before[f]])
    if sitting:
        _carry_on(sitting, lease is None and leases.barred(annotator, campaign))
    return Turn(annotator, campaign, lease, feedback, sitting)


def _is_complete(sitting: Sitting) -> bool:
    tasks = sitting.recruitment.tasks
    return tasks is not None and sitting.answered >= tasks


def _wants_a_task(sitting: Sitting) -> bool:
    ended = sitting.recruitment.state == Recruitment.State.ENDED
    return sitting.is_live and not (ended or _is_complete(sitting))


def _carry_on(sitting: Sitting, barred: bool) -> None:
    if sitting.is_live and _is_complete(sitting):
        _conclude(sitting, Outcome.FINISHED)
    elif sitting.is_live and barred and sitting.recruitment.tasks:
        _conclude(sitting, Outcome.SCREENED_OUT if sitting.answered else Outcome.TURNED_AWAY)
    sitting.save(update_fields=["answered", "outcome", "seconds"])


def _conclude(sitting: Sitting, outcome: Outcome) -> None:
    sitting.outcome = outcome
    sitting.seconds = (timezone.now() - sitting.started_at).total_seconds()


@transaction.atomic
def leave(turn: Turn) -> Turn:
    """End a sitting whose worker declines to consent, or for whom no task can be found.

    Coming for nothing is paid, but only once, or it could be repeated for ever.
    """
    assert turn.sitting is not None
    (annotator,) = _lock_annotator(pk=turn.annotator.pk)
    (sitting,) = _sitting(pk=turn.sitting.pk)
    if sitting.is_live:
        outcome = Outcome.NO_WORK if annotator.consented_at else Outcome.NO_CONSENT
        empty = annotator.sittings.filter(outcome=Outcome.NO_WORK, answered=0)
        if not sitting.answered and empty.exclude(status=Sitting.Status.LAPSED).exists():
            outcome = Outcome.TURNED_AWAY
        _conclude(sitting, outcome)
        sitting.save(update_fields=["outcome", "seconds"])
    return Turn(annotator, turn.campaign, None, turn.feedback, sitting)


def _feedback(lease: Lease) -> Feedback | None:
    if lease.showing.role != Role.QUIZ:
        return None
    right = lease.showing.votes.filter(lease=lease, best=0).exists()
    return Feedback(right, lease.order.index(0), lease.showing.explanation)


def why_idle(turn: Turn) -> str:
    annotator, campaign = turn.annotator, turn.campaign
    if annotator.failed_quiz:
        return "You did not pass the quiz, so there are no tasks for you. Thank you for trying."
    if leases.barred(annotator, campaign):
        return "Your tasks are paused. The project's owner can let you go on."
    if slots.any_open_to([annotator], campaign):
        return "Other people are working on the remaining tasks. One may come free."
    if campaign.slots.exists():
        return "You have done all that you can for now. The open items need other people."
    unbuilt = campaign.project.items.filter(state__in=(State.IMPORTED, State.GENERATED))
    if campaign.kind == Campaign.Kind.RATE and unbuilt.exists():
        return "The tasks are still being prepared. The first one will appear here by itself."
    return "No tasks are open just now."


def why_stuck(campaign: Campaign) -> str:
    """Empty unless votes are wanted that none of the annotators so far may give."""
    if campaign.recruitments.filter(state=Recruitment.State.RUNNING).exists():
        return ""  # newcomers may arrive at any time
    members = campaign.project.members.filter(user__is_active=True)
    admitted = Q(user__in=members.values("user")) | Q(user__is_superuser=True)
    if campaign.kind == Campaign.Kind.CHOOSE:
        plain = members.filter(role=Member.Role.ANNOTATOR, user__is_superuser=False)
        admitted = Q(user__in=plain.values("user"))
    found = campaign.project.annotators.filter(admitted | Q(user=None, crowd=""))
    found = found.exclude(consented_at=None)
    everyone = list(found.order_by("-pk"))
    able = [annotator for annotator in everyone if not leases.barred(annotator, campaign)]
    if not everyone or not campaign.slots.exists():
        return ""
    if slots.any_open_to(able, campaign):
        return ""
    waiting = campaign.slots.values("showing").distinct().count()
    causes = []
    if able:
        seen = "them" if campaign.allow_repeats else "them or their sources"
        causes.append(f"{len(able)} annotator(s) have already seen {seen}")
    if len(able) < len(everyone):
        causes.append(f"{len(everyone) - len(able)} are paused or excluded, or failed the quiz")
    cure = "Invite more members or launch a crowd"
    if campaign.kind == Campaign.Kind.RATE:
        cure += ", or lower the most votes for an item in the settings"
        cure += "" if campaign.allow_repeats else ", or let a person see an item again"
    return f"{waiting:,} items need people who can rate them: {', and '.join(causes)}. {cure}."
