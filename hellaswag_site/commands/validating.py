from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

from corpus.models import Project, State
from corpus.projects import count_states, get_project
from hellaswag_site.commands.following import see_through
from hellaswag_site.commands.inspecting import status
from hellaswag_site.commands.output import ProgressLine, note
from jobs.models import Job
from workflow import loop, simulation
from workflow.loop import Policy


def _policy(project: Project, arguments: Namespace) -> Policy:
    changes: dict[str, Any] = {}
    if arguments.votes:
        changes = {"min_votes": arguments.votes, "max_votes": arguments.votes}
    given = {field.name: getattr(arguments, field.name) for field in fields(Policy)}
    changes |= {name: value for name, value in given.items() if value is not None}
    for name in ("target", "retrain_every"):
        if (value := getattr(arguments, name)) is not None:
            changes[name] = value or None
    return replace(Policy.of(project), **changes)


def validate(arguments: Namespace) -> None:
    project = get_project(arguments.project)
    if arguments.pause:
        loop.pause_validation(project)
    else:
        loop.start_validation(project, _policy(project, arguments))
        note(f"Members rate at {project.get_absolute_url()}rate/ while `hellaswag serve` runs.")
    status(arguments)


def simulate(arguments: Namespace) -> None:
    project, line = get_project(arguments.project), ProgressLine()

    def report() -> None:
        counts = count_states(project)
        decided = counts[State.APPROVED] + counts[State.DROPPED]
        share = decided / (decided + counts[State.FILTERED] + counts[State.VALIDATING])
        line.update(share, f"{counts[State.APPROVED]:,} items approved by simulated annotators")

    def wait_for(job: Job) -> None:
        line.clear()
        see_through(job)

    simulation.simulate(project, _policy(project, arguments), wait_for, report, arguments.seed)
    line.clear()
    status(arguments)


def retrain(arguments: Namespace) -> None:
    see_through(loop.start_retraining(get_project(arguments.project)))
    status(arguments)
