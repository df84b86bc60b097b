"""Looking at projects and jobs, and stopping or resuming a job."""

from argparse import Namespace
from typing import Any

from django.db.models import Count
from django.template.defaultfilters import pluralize

from annotation.weighing import weigh_latest
from corpus.models import Project, State
from corpus.projects import get_project
from hellaswag.errors import WorkbenchError
from hellaswag.stats import Estimate
from hellaswag.votes.agreement import describe_agreement
from hellaswag_site.commands.following import see_through
from hellaswag_site.commands.output import result
from jobs import control
from jobs.models import Job
from jobs.reports import report
from workflow.status import Status, project_status
from workflow.studies import HumanAccuracy


def describe_study(study: HumanAccuracy) -> str:
    people = "Simulated" if study.simulated else "Human"
    text = f"{people} accuracy on version {study.version}, {study.finished} of {study.items} items"
    if study.one_person is None:
        return f"{text} done."
    return (
        f"{text}: one person {study.one_person}, majority of five {study.majority}. "
        f"{study.excluded_votes} votes excluded."
    )


def describe(status: Status) -> str:
    simulated = "simulated " if status.project.simulated else ""
    lines = [f"{status.project}: {status.items:,} items"]
    lines += [
        f"  {count:>7,}  {State(s).label.lower()}" for s, count in status.states.items() if count
    ]
    lines += [f"{'':11}({count:,}: {reason})" for reason, count in status.reasons.items()]
    if status.rounds:
        lines.append("\nHeld-out accuracy before swaps, of the best discriminator (chance is 25%):")
        every = max(1, len(status.rounds) // 10)
        for round_ in status.rounds:
            if (round_.number - 1) % every == 0 or round_.number > len(status.rounds) - 3:
                name, accuracy = round_.headline
                swaps = f"{round_.swaps} swap{pluralize(round_.swaps)}"
                lines.append(f"  round {round_.number:>3}  {accuracy}  {name}, {swaps}")
    if status.findings:
        lines.append("\nFresh judges, on the filtered endings and on unfiltered ones:")
        lines += [
            f"  {f.filtered} against {f.unfiltered}  {f.judge}. {f.reading}."
            for f in status.findings
        ]
    if (figures := status.validation).agreement is not None:
        lines.append(
            f"\n{figures.votes:,} {simulated}votes from {figures.annotators} "
            f"{simulated}annotators; "
            f"validation agreement {figures.agreement:.1%}."
        )
        lines += [
            f"  Ratings, {f'showing {n}' if n else 'all showings'}: {describe_agreement(row)}"
            for row in figures.rating_agreement
            for n in [row["round"]]
        ]
    lines += map(describe_study, status.studies)
    for run in status.retrainings:
        lines.append(
            f"Retrained on {run.items} items. Lineups changed: {run.summary['lineups_changed']}. "
            f"Swaps: {run.summary['swaps']}."
        )
        if comparison := run.summary["comparison"]:
            old, new, change = (Estimate(**comparison[key]) for key in ("old", "new", "difference"))
            lines.append(
                f"  On {change.items} approved items from other sources: old {old.value:.1%}, "
                f"new {new.value:.1%}, difference {change}."
            )
    return "\n".join(lines)


def status(arguments: Namespace) -> None:
    project = get_project(arguments.project)
    weigh_latest(project)
    current = project_status(project)
    result(arguments, current.to_json(), describe(current))


def projects(arguments: Namespace) -> None:
    sizes = dict(Project.objects.order_by("slug").values_list("slug").annotate(Count("items")))
    lines = [f"{slug}\t{count:,} items" for slug, count in sizes.items()]
    result(arguments, {"projects": sizes}, "\n".join(lines) or "No projects yet.")


def jobs(arguments: Namespace) -> None:
    roots = Job.objects.filter(scope=get_project(arguments.project).scope, parent=None)
    rows: list[dict[str, Any]] = [
        {"id": job.pk, "kind": job.kind, "status": job.status, "progress": current.share}
        | {"message": job.error or current.message}
        for job in roots.defer("params", "state").order_by("pk")
        for current in [report(job)]
    ]
    lines = ["{id}\t{kind}\t{status}\t{progress:.0%}\t{message}".format_map(row) for row in rows]
    result(arguments, {"jobs": rows}, "\n".join(lines) or "No jobs yet.")


def _job(arguments: Namespace) -> Job:
    if job := Job.objects.filter(pk=arguments.job, parent=None).first():
        return job
    raise WorkbenchError(f"There is no job {arguments.job}. `hellaswag jobs` lists them.")


def cancel(arguments: Namespace) -> None:
    job = _job(arguments)
    control.cancel(job)
    job.refresh_from_db()
    result(arguments, {"id": job.pk, "status": job.status}, f"Job {job.pk}: {job.status}.")


def resume(arguments: Namespace) -> None:
    job = _job(arguments)
    control.retry(job)
    job.refresh_from_db()
    job = see_through(job)
    result(arguments, {"id": job.pk, "status": job.status}, f"Job {job.pk}: {job.status}.")
