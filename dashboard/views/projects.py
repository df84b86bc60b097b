"""Pages that list, create and show projects."""

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.core.paginator import Paginator
from django.db import DatabaseError, connection, transaction
from django.db.models import Count, Exists, OuterRef, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation import checks, reviews
from annotation.models import Slot
from annotation.turns import why_stuck
from corpus.importing import import_items
from corpus.models import Project, State
from corpus.projects import create_project, joined_projects, owned_projects, reviewed_projects
from dashboard.charts import accuracy_chart
from dashboard.forms import NewProjectForm, UploadForm
from dashboard.views.access import for_owner, require_admin
from filtering.retraining import why_not_retrain
from hellaswag.errors import FormatError, WorkbenchError
from jobs.models import Job, Status
from jobs.reports import report
from workflow.builds import has_unbuilt_items
from workflow.loop import MODELS_LOCK
from workflow.models import Loop, Study
from workflow.status import project_status
from workflow.studies import DEFAULT_ITEMS

MOST_LISTED = 200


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


def new_project(request: HttpRequest) -> HttpResponse:
    require_admin(request)
    return _upload(request, None)


@for_owner
def add_items(request: HttpRequest, project: Project) -> HttpResponse:
    return _upload(request, project)


def _upload(request: HttpRequest, project: Project | None) -> HttpResponse:
    kind = UploadForm if project else NewProjectForm
    form = kind(request.POST, request.FILES) if request.method == "POST" else kind()
    if form.is_valid():
        try:
            if not form.cleaned_data["file"]:
                return redirect("audits", create_project(form.cleaned_data["name"]).slug)
            with form.reader() as reader, transaction.atomic():
                target = project or create_project(form.cleaned_data["name"])
                imported = import_items(target, reader)
        except WorkbenchError as error:
            field = "file" if project or isinstance(error, FormatError) else "name"
            form.add_error(field, f"{error} Nothing was stored.")
        else:
            messages.success(request, " ".join([str(imported), *reader.notes]))
            if skipped := reader.skipped:
                listed = " ".join(skipped[:MOST_LISTED])
                messages.warning(request, f"{len(skipped):,} row(s) were left out. {listed}")
            return redirect("build", target.slug) if has_unbuilt_items(target) else redirect(target)
    return render(request, "dashboard/upload.html", {"form": form, "project": project})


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


@for_owner
def items(request: HttpRequest, project: Project) -> HttpResponse:
    state = request.GET.get("state", "")
    found = project.items.select_related("lineup", "pool").order_by("number")
    found = found.annotate(shown=Exists(project.showings.filter(item=OuterRef("pk"))))
    if "unanimous" in request.GET:
        found = found.filter(pk__in=checks.unanimous(project).values("item"))
    page = Paginator(found.filter(state=state) if state else found, 25).get_page(
        request.GET.get("page")
    )
    rows = [
        (item, [item.pool.candidates[p] for p in item.lineup.wrong] if item.lineup else [])
        for item in page
    ]
    context = {
        "project": project,
        "page": page,
        "rows": rows,
        "state": state,
        "states": State.choices,
    }
    return render(request, "dashboard/items.html", context)
