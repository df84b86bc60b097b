"""What the pages of audits and evaluations share: starting one, and waiting for it."""

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from corpus.models import Project
from dashboard.examination_forms import FORMS
from dashboard.views.access import for_owner
from filtering.models import Audit, Evaluation, Snapshot, Transfer
from hellaswag.errors import WorkbenchError
from jobs.reports import report
from workflow.subjects import subjects


@for_owner
def start(request: HttpRequest, project: Project, kind: str) -> HttpResponse:
    if kind not in FORMS:
        raise Http404
    kind = kind if subjects(project) else "file"
    data = (request.POST, request.FILES) if request.method == "POST" else ()
    form = FORMS[kind](*data, project=project, user=request.user)
    if form.is_valid():
        try:
            with transaction.atomic():
                started = form.start()
        except WorkbenchError as error:
            form.add_error(None, str(error))
        else:
            if not isinstance(started, Snapshot):
                return redirect(started)
            messages.success(request, "The file can now be audited, and models scored on it.")
            return redirect("examine", project.slug, "audit")
    return render(request, "dashboard/examine.html", {"project": project, "form": form})


def waiting(request: HttpRequest, record: Audit | Evaluation | Transfer) -> HttpResponse | None:
    """The page for one that has no result yet. It asks again until it is told to reload."""
    if record.result is not None:
        return render(request, "dashboard/_finished.html") if "live" in request.GET else None
    assert record.job is not None
    context = {"project": record.project, "record": record, "jobs": [report(record.job)]}
    return render(
        request, f"dashboard/{'_jobs' if 'live' in request.GET else 'waiting'}.html", context
    )
