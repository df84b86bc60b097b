"""Uploading a file: seeing how it is understood, correcting that, and importing it."""

from itertools import islice
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from corpus.importing import stage
from corpus.models import Project
from corpus.projects import create_project
from corpus.uploads import Upload, start_import
from dashboard.forms import NewProjectForm, UploadForm
from dashboard.views.access import for_owner, require_admin
from hellaswag.errors import FormatError, WorkbenchError
from workflow.builds import has_unbuilt_items

# Beyond any of these, a file goes to a job.
MOST_BYTES, MOST_ITEMS, MOST_SKIPPED = 2**20, 2000, 50


def new_project(request: HttpRequest) -> HttpResponse:
    require_admin(request)
    return _upload(request, None)


@for_owner
def add_items(request: HttpRequest, project: Project) -> HttpResponse:
    return _upload(request, project)


def _upload(request: HttpRequest, project: Project | None) -> HttpResponse:
    kind = UploadForm if project else NewProjectForm
    form = kind(request.POST, request.FILES) if request.method == "POST" else kind()
    preview: dict[str, Any] = {}
    if form.is_valid():
        try:
            if form.upload is None:
                return redirect("audits", create_project(form.cleaned_data["name"]).slug)
            form.preview(preview)
            if "preview" not in request.POST:
                return _import(request, form, form.upload, project)
        except WorkbenchError as error:
            field = "file" if project or isinstance(error, FormatError) else "name"
            form.add_error(field, f"{error} Nothing was stored.")
    context = {"form": form, "project": project, "records": preview.pop("items", ()), **preview}
    return render(request, "dashboard/upload.html", context)


def _is_small(upload: Upload, options: dict[str, Any]) -> bool:
    """By its items too, since it may be compressed."""
    if upload.size > MOST_BYTES:
        return False
    with upload.reader(options | {"limit": None}) as reader:
        return next(islice(reader, MOST_ITEMS, None), None) is None


def _import(
    request: HttpRequest, form: UploadForm, upload: Upload, project: Project | None
) -> HttpResponse:
    staged = None
    if _is_small(upload, form.options()):
        with upload.reader(form.options()) as reader:
            staged = stage(reader)
    with transaction.atomic():
        project = project or create_project(form.cleaned_data["name"])
        if staged is None or len(reader.skipped) > MOST_SKIPPED:  # a job's log lists them all
            return redirect("job", project.slug, start_import(project, upload, form.options()).pk)
        imported = staged.store(project)
    upload.discard()
    messages.success(request, " ".join([str(imported), *reader.notes]))
    if skipped := reader.skipped:
        messages.warning(request, f"{len(skipped):,} row(s) were left out. {' '.join(skipped)}")
    return redirect("build", project.slug) if has_unbuilt_items(project) else redirect(project)
