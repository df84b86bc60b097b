"""A project's runs side by side, its charts as files, and its jobs."""

from django.core.paginator import Paginator
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from corpus.models import Project
from dashboard.downloads import accuracy_file, agreement_file
from dashboard.views.access import for_owner
from filtering.models import Round, Run
from jobs import control
from jobs.reports import report
from jobs.steps import KINDS
from workflow.builds import has_unbuilt_items

SIDE_BY_SIDE = 4


@for_owner
def history(request: HttpRequest, project: Project) -> HttpResponse:
    runs = project.runs.filter(kind=Run.Kind.FILTER).order_by("-pk")
    latest = runs.prefetch_related(Prefetch("rounds", Round.objects.all(), "listed"))[:SIDE_BY_SIDE]
    jobs = control.roots(project.scope).order_by("-pk")
    page = Paginator(jobs, 30).get_page(request.GET.get("page"))
    rows = [(job, KINDS[job.kind].title) for job in page]
    context = {"project": project, "runs": list(latest), "page": page, "rows": rows}
    return render(request, "dashboard/history.html", context)


@for_owner
def chart(_request: HttpRequest, project: Project, run_id: int, suffix: str) -> HttpResponse:
    return accuracy_file(get_object_or_404(project.runs, pk=run_id), suffix)


@for_owner
def agreement(_request: HttpRequest, project: Project, suffix: str) -> HttpResponse:
    return agreement_file(project, suffix)


@for_owner
def job(request: HttpRequest, project: Project, job_id: int) -> HttpResponse:
    found = get_object_or_404(control.roots(project.scope), pk=job_id)
    context = {
        "project": project,
        "jobs": [report(found)],
        "page": Paginator(found.log.order_by("-at", "-pk"), 100).get_page(request.GET.get("page")),
        "needs_build": found.kind == "import" and has_unbuilt_items(project),
    }
    return render(request, f"dashboard/{'_job' if 'live' in request.GET else 'job'}.html", context)


@require_POST
@for_owner
def change_job(_request: HttpRequest, project: Project, job_id: int, resume: bool) -> HttpResponse:
    found = get_object_or_404(control.roots(project.scope), pk=job_id)
    (control.retry if resume else control.cancel)(found)
    return redirect(project)
