"""Audits, and what can be done about their findings."""

from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.safestring import mark_safe

from corpus.models import Project
from dashboard.views.access import for_owner
from dashboard.views.downloads import attachment
from dashboard.views.examining import waiting
from filtering import snapshots
from filtering.models import Snapshot
from filtering.rounds import filterable
from hellaswag.audit.report import render_findings, render_page
from hellaswag.errors import WorkbenchError
from workflow.subjects import send_to_review

MOST_REFERRED = 1000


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
        assert isinstance(request.user, User)
        most = request.POST.get("most", "")
        if not (most.isdecimal() and len(most) < 9 and 1 <= int(most) <= MOST_REFERRED):
            raise WorkbenchError(f"Send from 1 to {MOST_REFERRED:,} items at a time.")
        sent = send_to_review(record, int(most), request.user)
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
    record = get_object_or_404(project.audits, pk=audit_id)
    if record.result is None or name not in ("report.html", "hard.jsonl", "items.csv"):
        raise Http404
    stored = record.files.get(name.partition(".")[0])
    content = snapshots.fetch(stored) if stored else render_page(record.result)
    return attachment(content, f"{project.slug}-audit-{record.pk}-{name}")
