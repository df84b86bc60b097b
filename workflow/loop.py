"""The loop: send a batch, collect verdicts, retrain, and send the next batch."""

from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from typing import Self

from django.db import transaction

from annotation import checks
from annotation.models import Campaign
from annotation.showings import send_batch
from annotation.verdicts import reconsider_open_showings
from annotation.weighing import weigh_if_due
from corpus.models import Project, State
from corpus.projects import lock_project, size_of
from filtering.retraining import why_not_retrain
from hellaswag.errors import WorkbenchError
from hellaswag.seeds import derive_seed
from hellaswag.votes.aggregation import Stopping
from jobs import control
from jobs.models import Job
from jobs.scheduler import for_each, periodic
from workflow.models import Loop

MODELS_LOCK = "models"  # one build or retraining at a time
BATCHES_AHEAD = 4
_OF_THE_LOOP = ("batch_size", "target", "retrain_every")
_OF_VERDICTS = ("min_votes", "max_votes", "confidence", "majority")


@dataclass(frozen=True)
class Policy:
    """What an owner decides about validation."""

    min_votes: int = Stopping.least
    max_votes: int = Stopping.most
    confidence: float = Stopping.confidence
    majority: bool = False
    max_showings: int = 3
    allow_repeats: bool = False
    quiz_size: int = 5
    check_every: int = 10
    pause_careless: bool = True
    batch_size: int = 50
    target: int | None = None
    retrain_every: int | None = None

    def __post_init__(self) -> None:
        if self.min_votes > self.max_votes:
            raise WorkbenchError(
                f"The fewest votes ({self.min_votes}) exceed the most ({self.max_votes})."
            )
        if self.check_every == 1:
            raise WorkbenchError("With a check in every task, no real one would be left.")

    @classmethod
    def of(cls, project: Project) -> Self:
        """The project's own policy, or else one that suits its size."""
        loop = Loop.objects.select_related("campaign").filter(project=project).first()
        if loop is None:
            items = size_of(project)
            batch_size = min(500, max(10, items // 10))
            return cls(batch_size=batch_size, retrain_every=max(30, items // 4))
        stored = vars(loop) | vars(loop.campaign)
        return cls(**{field.name: stored[field.name] for field in fields(cls)})


@transaction.atomic
def start_validation(project: Project, policy: Policy) -> None:
    """Start, resume or change the policy. A change applies to open items, not to decided ones."""
    lock_project(project)
    rules = asdict(policy)
    settings = {name: rules.pop(name) for name in _OF_THE_LOOP}
    if loop := Loop.objects.select_related("campaign").filter(project=project).first():
        Loop.objects.filter(pk=loop.pk).update(running=True, **settings)
        Campaign.objects.filter(pk=loop.campaign_id).update(**rules)
        campaign = Campaign.objects.get(pk=loop.campaign_id)
        if any(getattr(loop.campaign, name) != rules[name] for name in _OF_VERDICTS):
            reconsider_open_showings(campaign)
        if campaign.slots.exists():
            checks.supply(campaign)
    else:
        campaign = Campaign.objects.create(project=project, **rules)
        checks.add_example(campaign)
        Loop.objects.create(project=project, campaign=campaign, **settings)
    advance(project)


def pause_validation(project: Project) -> None:
    """Items that are with people are finished; no more are sent."""
    Loop.objects.filter(project=project).update(running=False)


def campaign_of(project: Project) -> Campaign:
    if campaign := project.campaigns.filter(kind=Campaign.Kind.RATE).first():
        return campaign
    raise WorkbenchError(f"Validation of '{project}' has not started yet.")


@transaction.atomic
def set_guidance(campaign: Campaign, consent: str, instructions: str) -> None:
    """The consent is the whole project's."""
    campaign.project.campaigns.update(consent=consent)
    Campaign.objects.filter(pk=campaign.pk).update(instructions=instructions)


@periodic
def tend_campaigns() -> None:
    """A simulation tends its own, so that its result does not depend on timing."""
    loops = Loop.objects.filter(project__simulated=False).select_related("project", "campaign")
    for_each(loops, _tend)


def _tend(loop: Loop) -> None:
    advance(loop.project)
    weigh_if_due(loop.campaign)


@transaction.atomic
def advance(project: Project, someone_idle: bool = False) -> None:
    """Do whatever is due. It is safe to call at any time, and from any number of processes.

    `someone_idle` says that an annotator has run out of tasks, perhaps ahead of slower colleagues.
    """
    loops = Loop.objects.select_for_update(no_key=True, of=["self"]).select_related("campaign")
    loop = loops.filter(project=project, running=True).first()
    if loop is None:
        return
    # Sent before the last batch runs dry, so that nobody waits; never more than the target needs.
    # Whatever is sent is beyond retraining's reach, so even the idle get only a few batches ahead.
    threshold = BATCHES_AHEAD * loop.batch_size if someone_idle else loop.batch_size // 2
    out = project.items.filter(state=State.VALIDATING)[: threshold + 1].count()
    unsent = project.items.filter(state=State.FILTERED).exists()
    if not (unsent or out):
        return
    approved = project.items.filter(state=State.APPROVED).count()
    if loop.target is not None and approved >= loop.target:
        return
    if loop.retrain_every and approved - loop.approved_at_retraining >= loop.retrain_every:
        with suppress(WorkbenchError):  # too early or too busy: the next call tries again
            start_retraining(project)
    if unsent and out <= threshold:
        checks.supply(loop.campaign)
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
