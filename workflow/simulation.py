"""Driving validation to its end with simulated annotators, through the page's own functions."""

import random
from collections.abc import Callable

from django.db import transaction

from annotation.leases import next_lease, task_for
from annotation.models import Annotator, Lease, Slot, Vote
from annotation.votes import Answer, cast_vote
from corpus.models import Project, State
from corpus.projects import lock_project
from hellaswag.errors import WorkbenchError
from hellaswag.seeds import derive_rng, derive_seed
from hellaswag.simulation import CROWD, Profile, simulate_answer
from jobs.models import ACTIVE, Job
from workflow.loop import Policy, advance, start_validation


@transaction.atomic
def _mark_simulated(project: Project) -> None:
    lock_project(project)
    # Waits for any vote that is being cast, and makes the next one see the mark.
    people = list(project.annotators.filter(simulated_as="").select_for_update(no_key=True))
    if Vote.objects.filter(lease__annotator__in=people).exists():
        raise WorkbenchError(
            f"'{project}' has votes from people, and simulated votes must not mix with them. "
            "Build a second project to simulate on."
        )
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
    Slot.objects.filter(project=project, holder__simulated_as="").update(
        holder=None, held_until=None
    )
    start_validation(project, policy)
    crowd = list(project.annotators.exclude(simulated_as="").order_by("pk"))
    order = random.Random(derive_seed(seed, "order"))
    while True:
        for job in Job.objects.filter(scope=project.scope, kind="retrain", status__in=ACTIVE):
            wait_for(job)
        if not project.items.filter(state=State.VALIDATING).exists():
            advance(project)
            if not project.items.filter(state=State.VALIDATING).exists():
                return
        answered = False
        for place in order.sample(range(len(crowd)), len(crowd)):
            if lease := next_lease(crowd[place], order):
                answered = True
                answer = _answer(lease, derive_seed(seed, place))
                if cast_vote(crowd[place], lease.token, answer).decided:
                    advance(project)
        if not answered:  # everyone has seen what is left, so recruit more
            crowd += [Annotator.objects.create(project=project, simulated_as=p) for p in CROWD]
        report()


def _answer(lease: Lease, seed: int) -> Answer:
    showing = lease.showing
    return Answer(
        *simulate_answer(
            Profile(lease.annotator.simulated_as),
            task_for(lease).endings,
            lease.order.index(showing.endings[0]),
            derive_rng(seed, showing.item.number, showing.number),
        )
    )
