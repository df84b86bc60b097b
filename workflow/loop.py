"""The loop: send a batch, collect verdicts, retrain, and send the next batch."""

from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from typing import Self

from django.db import transaction

from annotation.leases import available_slots
from annotation.models import Campaign
from annotation.showings import send_batch
from annotation.verdicts import resize_open_showings
from corpus.models import Project, State
from corpus.projects import count_states, lock_project
from filtering.retraining import why_not_retrain
from hellaswag.errors import WorkbenchError
from hellaswag.seeds import derive_seed
from jobs import control
from jobs.models import Job
from workflow.models import Loop

MODELS_LOCK = "models"  # one build or retraining at a time
BATCHES_AHEAD = 4
FEW_ANNOTATORS = 20  # a larger crowd is not checked person by person


@dataclass(frozen=True)
class Policy:
    """What an owner decides about validation."""

    votes_per_item: int = 3
    max_showings: int = 3
    allow_repeats: bool = False
    batch_size: int = 50
    target: int | None = None
    retrain_every: int | None = None

    @classmethod
    def of(cls, project: Project) -> Self:
        """The project's own policy, or else one that suits its size."""
        loop = Loop.objects.select_related("campaign").filter(project=project).first()
        if loop is None:
            items = project.items.count()
            batch_size = min(500, max(10, items // 10))
            return cls(batch_size=batch_size, retrain_every=max(30, items // 4))
        stored = vars(loop) | vars(loop.campaign)
        return cls(**{field.name: stored[field.name] for field in fields(cls)})


@transaction.atomic
def start_validation(project: Project, policy: Policy) -> None:
    """Start, resume or change the policy."""
    lock_project(project)
    settings = asdict(policy)
    rules = {
        name: settings.pop(name) for name in ("votes_per_item", "max_showings", "allow_repeats")
    }
    if loop := Loop.objects.filter(project=project).first():
        Campaign.objects.filter(pk=loop.campaign_id).update(**rules)
        Loop.objects.filter(pk=loop.pk).update(running=True, **settings)
        resize_open_showings(Campaign.objects.get(pk=loop.campaign_id))
    else:
        campaign = Campaign.objects.create(project=project, **rules)
        Loop.objects.create(project=project, campaign=campaign, **settings)
    advance(project)


def pause_validation(project: Project) -> None:
    """Items that are with people are finished; no more are sent."""
    Loop.objects.filter(project=project).update(running=False)


@transaction.atomic
def advance(project: Project, someone_idle: bool = False) -> None:
    """Do whatever is due. It is safe to call at any time, and from any number of processes.

    `someone_idle` says that an annotator has run out of tasks, perhaps ahead of slower colleagues.
    """
    loops = Loop.objects.select_for_update(no_key=True, of=["self"]).select_related("campaign")
    loop = loops.filter(project=project, running=True).first()
    if loop is None:
        return
    counts = count_states(project)
    approved, out = counts[State.APPROVED], counts[State.VALIDATING]
    if loop.target is not None and approved >= loop.target:
        return
    due = loop.retrain_every and approved - loop.approved_at_retraining >= loop.retrain_every
    if due and (counts[State.FILTERED] or out):
        with suppress(WorkbenchError):  # too early or too busy: the next verdict tries again
            start_retraining(project)
    # Sent before the last batch runs dry, so that nobody waits; never more than the target needs.
    # Whatever is sent is beyond retraining's reach, so even the idle get only a few batches ahead.
    threshold = BATCHES_AHEAD * loop.batch_size if someone_idle else loop.batch_size // 2
    if counts[State.FILTERED] and out <= threshold:
        room = loop.batch_size if loop.target is None else loop.target - approved - out
        send_batch(loop.campaign, max(0, min(loop.batch_size, room)))


@transaction.atomic
def start_retraining(project: Project) -> Job:
    if obstacle := why_not_retrain(project):
        raise WorkbenchError(obstacle)
    approved = project.items.filter(state=State.APPROVED).count()
    Loop.objects.filter(project=project).update(approved_at_retraining=approved)
    seed = derive_seed(project.seed, "retrain", approved)
    return control.start("retrain", project.scope, {"project": project.pk}, seed, lock=MODELS_LOCK)


def why_stuck(project: Project) -> str:
    """Empty unless items are waiting for votes that none of today's annotators may give."""
    annotators = list(project.annotators.all()[:FEW_ANNOTATORS])
    waiting = project.items.filter(state=State.VALIDATING).count()
    if not waiting or len(annotators) in (0, FEW_ANNOTATORS):
        return ""
    if any(available_slots(annotator).exists() for annotator in annotators):
        return ""
    return (
        f"{waiting:,} items need people who have not rated them yet. Invite more members, or "
        "change the settings to ask fewer people and let a person see an item again."
    )
