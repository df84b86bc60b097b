"""Evaluations, their tables, and the browser of a model's misses."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from corpus.models import Project
from dashboard.downloads import table_file
from dashboard.views.access import for_owner, for_reviewer, user_of
from dashboard.views.examining import waiting
from filtering import misses
from filtering.models import Evaluation, Miss
from hellaswag.errors import WorkbenchError
from hellaswag.evaluation.tables import Table
from workflow.results import results_of
from workflow.subjects import visible_evaluations

_FILTERS = {"split": "Split", "zero_shot": "Kind", "domain": "Domain", "category": "Category"}
_KINDS = {True: "zero-shot", False: "in-domain"}


@for_reviewer
def index(request: HttpRequest, project: Project) -> HttpResponse:
    context = {
        "project": project,
        "evaluations": visible_evaluations(project, request.user)
        .select_related("job", "snapshot")
        .order_by("-pk"),
        "transfers": project.transfers.select_related("job").order_by("-pk"),
        "versions": project.releases.order_by("-version").values_list("version", flat=True),
    }
    return render(request, "dashboard/evaluations.html", context)


@for_reviewer
def evaluation(request: HttpRequest, project: Project, evaluation_id: int) -> HttpResponse:
    record = get_object_or_404(visible_evaluations(project, request.user), pk=evaluation_id)
    if page := waiting(request, record):
        return page
    if request.method == "POST":
        return _retag(request, record)
    found, filters = _filtered(request, record.misses.all())
    counts = misses.count_tags(found)
    shown = found.filter(tags__name=tag) if (tag := request.GET.get("tag")) in counts else found
    listed = Paginator(shown.prefetch_related("tags").order_by("pk"), 20)
    context = {
        "project": project,
        "record": record,
        "filters": filters,
        "counts": list(counts.items()),
        "total": found.count(),
        "tagged": found.exclude(tags=None).count(),
        "page": (page_of_misses := listed.get_page(request.GET.get("page"))),
        "rows": [(miss, [tag.name for tag in miss.tags.all()]) for miss in page_of_misses],
        "names": misses.count_tags(record.misses.all()),
    }
    return render(request, "dashboard/evaluation.html", context)


def _filtered(request: HttpRequest, everything: QuerySet[Miss]) -> tuple[QuerySet[Miss], list[Any]]:
    """The misses that the query asks for, and each filter that has a choice to offer."""
    found, filters = everything, []
    for field, label in _FILTERS.items():
        values = everything.order_by(field).values_list(field, flat=True).distinct()
        choices = {_KINDS.get(value, value): value for value in values if value not in (None, "")}
        if (chosen := request.GET.get(field)) in choices:
            found = found.filter(**{field: choices[chosen]})
        if len(choices) > 1:
            filters.append((field, label, list(choices), chosen))
    return found, filters


def _retag(request: HttpRequest, record: Evaluation) -> HttpResponse:
    data = request.POST
    number = data.get("miss", "")
    miss = get_object_or_404(
        record.misses, pk=number if number.isdecimal() and len(number) < 19 else 0
    )
    try:
        names = [*data.getlist("tag"), *data.get("own", "").split(",")]
        misses.retag(miss, data.getlist("before"), names, user_of(request))
    except WorkbenchError as error:
        messages.error(request, str(error))
        return redirect(request.get_full_path())
    return redirect(f"{request.get_full_path()}#miss-{miss.pk}")


def _table(request: HttpRequest, project: Project, table: Table, title: str) -> HttpResponse:
    if suffix := request.GET.get("format"):
        return table_file(table, f"{project.slug}-{title.lower().replace(' ', '-')}", suffix)
    return render(
        request, "dashboard/table.html", {"project": project, "table": table, "title": title}
    )


@for_owner
def results(request: HttpRequest, project: Project, version: int) -> HttpResponse:
    table = results_of(get_object_or_404(project.releases, version=version))
    return _table(request, project, table, f"Results on release {version}")


@for_owner
def transfer(request: HttpRequest, project: Project, transfer_id: int) -> HttpResponse:
    record = get_object_or_404(project.transfers, pk=transfer_id)
    if page := waiting(request, record):
        return page
    return _table(request, project, Table.from_json(record.result or {}), f"Transfer {record.pk}")
