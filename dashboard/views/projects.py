"""Pages that list and show projects."""

from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation import checks
from annotation.models import Slot
from corpus.models import Project, State
from corpus.projects import joined_projects, owned_projects, reviewed_projects
from dashboard.charts import accuracy_chart, agreement_chart
from dashboard.views.access import for_owner
from jobs import control
from jobs.models import Status
from jobs.reports import report
from workflow.builds import has_unbuilt_items
from workflow.counts import recent_counts, with_sizes
from workflow.loop import MODELS_LOCK
from workflow.models import Loop, Study
from workflow.pace import pace
from workflow.status import project_status
from workflow.studies import DEFAULT_ITEMS


def home(request: HttpRequest) -> HttpResponse:
    owned = owned_projects(request.user)
    joined = joined_projects(request.user).exclude(pk__in=owned)
    reviewed = reviewed_projects(request.user)
    studies = Study.objects.filter(
        Exists(Slot.objects.filter(campaign=OuterRef("campaign"))), release__project__in=joined
    ).exclude(release__project__in=reviewed)
    context = {
        "owned": with_sizes(owned.order_by("-pk")),
        "joined": joined.order_by("name"),
        "reviewed": reviewed,
        "studies": studies.select_related("release"),
    }
    return render(request, "dashboard/home.html", context)


@for_owner
def overview(request: HttpRequest, project: Project) -> HttpResponse:
    counts = recent_counts(project)
    status = project_status(project, counts)
    latest = {job.kind: job for job in control.roots(project.scope).order_by("pk")}.values()
    busy = any(job.is_active and job.lock == MODELS_LOCK for job in latest)
    loop = Loop.objects.select_related("campaign").filter(project=project).first()
    measured = {study.version: study for study in status.studies}
    releases = project.releases.select_related("study__campaign").order_by("-version")
    rating = counts.of(loop.campaign) if loop else {}
    by_round = status.validation.agreement_by_round
    context = {
        "project": project,
        "counts": counts,
        "status": status,
        "stages": [(state, status.states[state]) for state in State],
        "chart": accuracy_chart(status.rounds) if status.rounds else None,
        "jobs": [report(job) for job in latest if job.status != Status.DONE],
        "busy": busy,
        "needs_build": not busy and has_unbuilt_items(project),
        "loop": loop,
        "agreement": by_round and agreement_chart(by_round, project.simulated),
        "pace": loop and not project.simulated and pace(loop.campaign, rating["votes_needed"]),
        "stuck": rating.get("stuck"),
        "shortage": loop and checks.shortage(loop.campaign),
        "study_items": DEFAULT_ITEMS,
        "releases": [
            (release, study, study and counts.of(release.study.campaign)["stuck"])
            for release in releases
            for study in [measured.get(release.version)]
        ],
    }
    template = "_overview" if "live" in request.GET else "overview"
    return render(request, f"dashboard/{template}.html", context)
