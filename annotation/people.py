"""Who annotates, how far they can be relied on, and excluding them."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet

from annotation import slots, verdicts
from annotation.models import PLACED, Action, Annotator, Campaign, Role, Standing, Vote
from annotation.showings import lock_showing
from corpus.models import Project
from corpus.projects import lock_project
from hellaswag.errors import WorkbenchError
from hellaswag.votes import reliability

SIMULATED = "This project was validated by simulation, so people cannot rate it."
TALLY_FIELDS = ("sums", "carelessness")


def annotator_for(project: Project, user: User) -> Annotator:
    if project.simulated:
        raise WorkbenchError(SIMULATED)
    if known := project.annotators.filter(user=user).first():
        return known
    with transaction.atomic():
        lock_project(project)
        return Annotator.objects.get_or_create(project=project, user=user)[0]


def locked(annotators: QuerySet[Annotator]) -> QuerySet[Annotator]:
    return annotators.select_for_update(no_key=True, of=["self"])


def _observe(vote: Vote, campaign: Campaign) -> reliability.Tally:
    lease, showing = vote.lease, vote.showing
    is_check = showing.role == Role.CHECK and not showing.retired
    # Judging people by the very items that measure human accuracy would flatter that figure.
    if not is_check and (showing.role != Role.REAL or campaign.kind == Campaign.Kind.CHOOSE):
        return reliability.Tally()
    return reliability.observe(
        showing.content["context"],
        lease.endings,
        lease.order.index(0),
        None if vote.best is None else lease.order.index(vote.best),
        vote.ratings,
        vote.seconds,
        check=is_check,
    )


def _set_tally(annotator: Annotator, tally: reliability.Tally, campaign: Campaign | None) -> None:
    annotator.sums = vars(tally)
    annotator.carelessness = reliability.carelessness(
        tally, campaign.crowd_accuracy if campaign else None
    )


def add_to_tally(annotator: Annotator, campaign: Campaign, vote: Vote) -> None:
    _set_tally(annotator, annotator.tally + _observe(vote, campaign), campaign)


def tally_again(annotator: Annotator) -> None:
    votes = annotator.votes.exclude(standing__in=(Standing.SUPERSEDED, Standing.VOID))
    observed = (
        _observe(vote, vote.lease.campaign)
        for vote in votes.select_related("lease__campaign", "lease__showing", "showing").iterator()
    )
    _set_tally(annotator, sum(observed, reliability.Tally()), annotator.campaign)


def lock_for_many_votes(annotator: Annotator) -> Annotator:
    lock_project(annotator.project)  # so that two changes to many showings cannot cross
    return locked(Annotator.objects.all()).get(pk=annotator.pk)


@transaction.atomic
def set_excluded(annotator: Annotator, excluded: bool, by: User, note: str = "") -> int:
    """Stop counting their votes, or count them again. Returns how many showings that touched."""
    annotator = lock_for_many_votes(annotator)
    if annotator.excluded == excluded:
        return 0
    if annotator.current:
        slots.release(annotator, annotator.current.showing_id)
    before = Standing.COUNTED if excluded else Standing.EXCLUDED
    after = Standing.EXCLUDED if excluded else Standing.COUNTED
    votes = annotator.votes.filter(standing=before)
    votes.exclude(showing__role=Role.REAL).update(standing=after)
    real = list(votes.order_by("showing"))
    annotator.excluded, annotator.current = excluded, None
    annotator.changes += len(real)
    annotator.save(update_fields=["excluded", "current", "changes"])
    for vote in real:
        showing = lock_showing(vote.showing_id)
        others = showing.votes.filter(standing__in=PLACED).count()
        full = not excluded and others >= showing.campaign.max_votes
        Vote.objects.filter(pk=vote.pk).update(standing=Standing.SURPLUS if full else after)
        verdicts.reconsider_votes_on(showing)
    _record(annotator, "excluded" if excluded else "reinstated", by, note)
    return len(real)


@transaction.atomic
def set_trusted(annotator: Annotator, trusted: bool, by: User, note: str = "") -> None:
    """Let someone work despite the quiz or a flag. Their votes are still weighed."""
    if Annotator.objects.filter(pk=annotator.pk, trusted=not trusted).update(trusted=trusted):
        _record(annotator, "trusted" if trusted else "stopped trusting", by, note)


def _record(annotator: Annotator, verb: str, by: User, note: str) -> None:
    Action.objects.create(
        project_id=annotator.project_id, user=by, verb=verb, annotator=annotator, note=note
    )
