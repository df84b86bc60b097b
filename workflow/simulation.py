"""Driving validation to its end with simulated annotators, through the page's own functions."""

import random
from collections.abc import Callable

from django.db import transaction

from annotation.models import Annotator, Campaign, Lease, Recruitment, Role, Slot, Vote
from annotation.turns import take_turn
from annotation.votes import Answer
from annotation.weighing import weigh_if_due, weigh_latest
from corpus.models import Project, State
from corpus.projects import lock_project
from hellaswag.errors import WorkbenchError
from hellaswag.seeds import derive_rng, derive_seed
from hellaswag.simulation import CROWD, Profile, simulate_answer
from jobs.models import ACTIVE, Job
from workflow.loop import Policy, advance, campaign_of, start_validation

SECONDS = 40  # that each answer is said to take


@transaction.atomic
def _mark_simulated(project: Project) -> None:
    lock_project(project)
    # Waits for any vote that is being cast, and makes the next one see the mark.
    people = list(project.annotators.filter(simulated_as="").select_for_update(no_key=True))
    if Vote.objects.filter(annotator__in=people).exists():
        raise WorkbenchError(
            f"'{project}' has votes from people, and simulated votes must not mix with them. "
            "Build a second project to simulate on."
        )
    crowds = Recruitment.objects.filter(campaign__project=project)
    if crowds.exclude(state=Recruitment.State.ENDED).exists():
        raise WorkbenchError(f"'{project}' has a crowd that has not ended. People may be at work.")
    reached = (State.FILTERED, State.VALIDATING, State.APPROVED, State.DROPPED)
    if not project.items.filter(state__in=reached).exists():
        raise WorkbenchError(f"'{project}' has no filtered items yet. Build it first.")
    Project.objects.filter(pk=project.pk).update(simulated=True)
    project.simulated = True


def simulate(
    project: Project,
    policy: Policy,
    wait_for: Callable[[Job], object],
    report: Callable[[], object] = lambda: None,
    seed: int = 0,
) -> None:
    """`wait_for` sees each retraining through, so that the result does not depend on timing."""
    _mark_simulated(project)
    held = Slot.objects.filter(campaign__project=project, holder__simulated_as="")
    held.update(holder=None, held_until=None)
    start_validation(project, policy)
    campaign = campaign_of(project)

    def tend() -> None:
        advance(project)
        weigh_if_due(campaign, timed=False)
        for job in Job.objects.filter(scope=project.scope, kind="retrain", status__in=ACTIVE):
            wait_for(job)
        report()

    _work_through(campaign, tend, seed)
    weigh_latest(project)
    for study in project.campaigns.filter(kind=Campaign.Kind.CHOOSE).order_by("pk"):
        _work_through(study, report, seed)


def _work_through(campaign: Campaign, tend: Callable[[], object], seed: int) -> None:
    annotators = campaign.project.annotators
    crowd = list(annotators.exclude(simulated_as="").order_by("pk"))
    rng = random.Random(derive_seed(seed, "order"))
    answers: dict[int, Answer | None] = {}
    tend()
    while campaign.slots.exists():
        for place in rng.sample(range(len(crowd)), len(crowd)):
            lease = take_turn(
                crowd[place].pk, campaign.pk, answers.get(place), consent=True, rng=rng
            ).lease
            profile = Profile(crowd[place].simulated_as)
            answers[place] = (
                _answer(lease, profile, campaign, derive_seed(seed, place)) if lease else None
            )
        if campaign.slots.exists() and not any(answers.values()):  # all have seen what is left
            crowd += [
                Annotator.objects.create(project=campaign.project, simulated_as=p) for p in CROWD
            ]
        tend()


def _answer(lease: Lease, profile: Profile, campaign: Campaign, seed: int) -> Answer:
    vetted = lease.showing.role != Role.REAL or campaign.kind == Campaign.Kind.CHOOSE
    rng = derive_rng(seed, *lease.endings)
    said = simulate_answer(profile, lease.endings, lease.order.index(0), rng, vetted=vetted)
    return Answer(lease.token, *said, seconds=SECONDS)
