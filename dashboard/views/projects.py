"""Pages that list and show projects."""

from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError, connection
from django.db.models import Count, Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation import checks, reviews
from annotation.models import Slot
from annotation.turns import why_stuck
from corpus.models import Project, State
from corpus.projects import joined_projects, owned_projects, reviewed_projects
from dashboard.charts import accuracy_chart
from dashboard.views.access import for_owner
from filtering.retraining import why_not_retrain
from jobs.models import Job, Status
from jobs.reports import report
from workflow.builds import has_unbuilt_items
from workflow.loop import MODELS_LOCK
from workflow.models import Loop, Study
from workflow.pace import pace
from workflow.status import project_status
from workflow.studies import DEFAULT_ITEMS


@login_not_required
def health(_request: HttpRequest) -> HttpResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return HttpResponse("The database is unreachable.\n", "text/plain", status=503)
    return HttpResponse("ok\n", "text/plain")


def home(request: HttpRequest) -> HttpResponse:
    owned = owned_projects(request.user).annotate(
        total=Count("items"), approved=Count("items", filter=Q(items__state=State.APPROVED))
    )
    joined = joined_projects(request.user).exclude(pk__in=owned_projects(request.user))
    reviewed = reviewed_projects(request.user)
    studies = Study.objects.filter(
        Exists(Slot.objects.filter(campaign=OuterRef("campaign"))), release__project__in=joined
    ).exclude(release__project__in=reviewed)
    context = {
        "owned": owned.order_by("-pk"),
        "joined": joined.order_by("name"),
        "reviewed": reviewed,
        "studies": studies.select_related("release"),
    }
    return render(request, "dashboard/home.html", context)


@for_owner
def overview(request: HttpRequest, project: Project) -> HttpResponse:
    status = project_status(project)
    roots = Job.objects.filter(scope=project.scope, parent=None).defer("params", "state")
    latest = {job.kind: job for job in roots.order_by("pk")}.values()
    busy = any(job.is_active and job.lock == MODELS_LOCK for job in latest)
    loop = Loop.objects.select_related("campaign").filter(project=project).first()
    measured = {study.version: study for study in status.studies}
    releases = project.releases.select_related("study__campaign").order_by("-version")
    context = {
        "project": project,
        "status": status,
        "stages": [(state, status.states[state]) for state in State],
        "chart": accuracy_chart(status.rounds) if status.rounds else None,
        "jobs": [report(job) for job in latest if job.status != Status.DONE],
        "busy": busy,
        "needs_build": not busy and has_unbuilt_items(project),
        "loop": loop,
        "pace": pace(loop.campaign) if loop and not project.simulated else None,
        "stuck": loop and why_stuck(loop.campaign),
        "to_review": reviews.queue(project).count(),
        "shortage": loop and checks.shortage(loop.campaign),
        "study_items": DEFAULT_ITEMS,
        "retraining_obstacle": why_not_retrain(project),
        "releases": [
            (release, study, study and why_stuck(release.study.campaign))
            for release in releases
            for study in [measured.get(release.version)]
        ],
    }
    template = "_overview" if "live" in request.GET else "overview"
    return render(request, f"dashboard/{template}.html", context)
