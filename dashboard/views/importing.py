"""Uploading a file: seeing how it is understood, correcting that, and importing it."""

from itertools import islice
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from corpus.importing import import_items
from corpus.models import Project
from corpus.projects import create_project
from dashboard.forms import NewProjectForm, UploadForm
from dashboard.views.access import for_owner, require_admin
from hellaswag.errors import FormatError, WorkbenchError
from hellaswag.formats.reading import Reader
from workflow.builds import has_unbuilt_items

PREVIEWED, MOST_LISTED = 5, 200


def new_project(request: HttpRequest) -> HttpResponse:
    require_admin(request)
    return _upload(request, None)


@for_owner
def add_items(request: HttpRequest, project: Project) -> HttpResponse:
    return _upload(request, project)


def _upload(request: HttpRequest, project: Project | None) -> HttpResponse:
    kind = UploadForm if project else NewProjectForm
    form = kind(request.POST, request.FILES) if request.method == "POST" else kind()
    context: dict[str, Any] = {"form": form, "project": project}
    if form.is_valid():
        try:
            if form.upload is None:
                return redirect("audits", create_project(form.cleaned_data["name"]).slug)
            with form.reader() as reader:
                context["columns"] = reader.headers()
                if "preview" not in request.POST:
                    return _import(request, form, reader, project)
                context |= {"preview": list(islice(reader, PREVIEWED)), "notes": reader.notes}
        except WorkbenchError as error:
            field = "file" if project or isinstance(error, FormatError) else "name"
            form.add_error(field, f"{error} Nothing was stored.")
    return render(request, "dashboard/upload.html", context)


def _import(
    request: HttpRequest, form: UploadForm, reader: Reader, project: Project | None
) -> HttpResponse:
    with transaction.atomic():
        project = project or create_project(form.cleaned_data["name"])
        imported = import_items(project, reader)
    if form.upload:
        form.upload.discard()
    messages.success(request, " ".join([str(imported), *reader.notes]))
    if skipped := reader.skipped:
        listed = " ".join(skipped[:MOST_LISTED])
        messages.warning(request, f"{len(skipped):,} row(s) were left out. {listed}")
    return redirect("build", project.slug) if has_unbuilt_items(project) else redirect(project)
