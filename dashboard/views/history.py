"""A project's runs side by side, its jobs, and its chart as a file."""

import csv

from django.core.paginator import Paginator
from django.db.models import Prefetch
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.template.loader import render_to_string

from corpus.models import Project
from dashboard.charts import accuracy_chart
from dashboard.views.access import for_owner
from dashboard.views.downloads import attachment
from filtering.models import Round, Run
from jobs.models import Job
from jobs.steps import KINDS

SIDE_BY_SIDE = 4


@for_owner
def history(request: HttpRequest, project: Project) -> HttpResponse:
    runs = project.runs.filter(kind=Run.Kind.FILTER).order_by("-pk")
    latest = runs.prefetch_related(Prefetch("rounds", Round.objects.all(), "listed"))[:SIDE_BY_SIDE]
    jobs = Job.objects.filter(scope=project.scope, parent=None).defer("params", "state")
    page = Paginator(jobs.order_by("-pk"), 30).get_page(request.GET.get("page"))
    rows = [(job, KINDS[job.kind].title) for job in page]
    context = {"project": project, "runs": list(latest), "page": page, "rows": rows}
    return render(request, "dashboard/history.html", context)


@for_owner
def chart(_request: HttpRequest, project: Project, run_id: int, suffix: str) -> HttpResponse:
    rounds = list(get_object_or_404(project.runs, pk=run_id).rounds.all())
    if not rounds or suffix not in ("svg", "csv"):
        raise Http404
    name = f"{project.slug}-run-{run_id}.{suffix}"
    if suffix == "svg":
        context = {"chart": accuracy_chart(rounds), "standalone": True}
        return attachment(render_to_string("dashboard/_chart.html", context), name, "image/svg+xml")
    writer = csv.writer(response := attachment("", name, "text/csv"), lineterminator="\n")
    writer.writerow(["round", "discriminator", "accuracy", "low", "high", "items", "swaps"])
    writer.writerows(
        [round_.number, model, *(round(v, 4) for v in vars(estimate).values()), round_.swaps]
        for round_ in rounds
        for model, estimate in round_.before.items()
    )
    return response
