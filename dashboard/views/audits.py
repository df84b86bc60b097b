"""Audits, and what can be done about their findings."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.safestring import mark_safe

from corpus.models import Project
from dashboard.downloads import audit_file
from dashboard.views.access import for_owner, posted, user_of
from dashboard.views.examining import waiting
from filtering.models import Snapshot
from filtering.rounds import filterable
from hellaswag.audit.report import render_findings
from workflow.subjects import MOST_REFERRED, send_to_review


@for_owner
def index(request: HttpRequest, project: Project) -> HttpResponse:
    found = project.audits.select_related("job").defer("affected").order_by("-pk")
    return render(request, "dashboard/audits.html", {"project": project, "audits": found})


@for_owner
def audit(request: HttpRequest, project: Project, audit_id: int) -> HttpResponse:
    record = get_object_or_404(project.audits, pk=audit_id)
    if page := waiting(request, record):
        return page
    assert record.result is not None
    if request.method == "POST":
        most = posted(request, "most", forms.IntegerField(min_value=1, max_value=MOST_REFERRED))
        sent = send_to_review(record, most, user_of(request))
        messages.success(request, f"{sent:,} item(s) went to review.")
        return redirect("queue", project.slug)
    context = {
        "project": project,
        "record": record,
        "findings": mark_safe(render_findings(record.result)),  # the library escapes it
        "is_ours": record.snapshot.origin != Snapshot.Origin.FILE,
        "most": min(50, len(record.affected)),
        "remedy": filterable(project).exists() and _remedy(record.result["probes"]),
    }
    return render(request, "dashboard/audit.html", context)


def _remedy(probes: list[dict[str, Any]]) -> str:
    """The query that fills in the form of the next filtering run."""
    fired = [probe for probe in probes if probe["direction"] == "above" and probe["remedy"]]
    fields = [("also", probe["remedy"]) for probe in fired]
    fields += [("discriminator", probe["model"]) for probe in fired if probe["model"]]
    return urlencode(list(dict.fromkeys(fields)))


@for_owner
def download(_request: HttpRequest, project: Project, audit_id: int, name: str) -> HttpResponse:
    return audit_file(get_object_or_404(project.audits, pk=audit_id), name)
