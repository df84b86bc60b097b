"""Pages and buttons that set a project's work going, or stop it."""

from dataclasses import asdict

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from corpus.models import Project
from dashboard.downloads import release_file
from dashboard.forms import AboutForm, BuildForm
from dashboard.quality_forms import PolicyForm
from dashboard.views.access import for_owner, posted
from hellaswag.errors import WorkbenchError
from hellaswag.presets import customise
from workflow import loop
from workflow.builds import start_build
from workflow.counts import recent_counts
from workflow.estimates import estimate_build
from workflow.releases import start_release
from workflow.studies import MOST_ITEMS, start_study


@for_owner
def build(request: HttpRequest, project: Project) -> HttpResponse:
    # An audit's page links here with the probes that fired.
    asked = {"also": request.GET.getlist("also"), "discriminator": request.GET.get("discriminator")}
    form = BuildForm(
        request.POST or None,
        initial={field: value for field, value in asked.items() if value},
        may_use_folders=request.user.is_superuser,
    )
    settings = form.to_settings() if form.is_valid() else customise()
    if form.is_valid() and "estimate" not in request.POST:
        try:
            start_build(project, settings, project.seed, again=True)
        except WorkbenchError as error:
            form.add_error(None, str(error))
        else:
            return redirect(project)
    estimate = estimate_build(project, settings, recent_counts(project).buildable)
    context = {"project": project, "form": form, "estimate": estimate}
    return render(request, "dashboard/build.html", context)


@for_owner
def validation(request: HttpRequest, project: Project) -> HttpResponse:
    form = PolicyForm(request.POST or None, initial=asdict(loop.Policy.of(project)))
    if form.is_valid():
        loop.start_validation(project, form.policy)
        return redirect(project)
    return render(request, "dashboard/validation.html", {"project": project, "form": form})


@require_POST
@for_owner
def pause(_request: HttpRequest, project: Project) -> HttpResponse:
    loop.pause_validation(project)
    return redirect(project)


@require_POST
@for_owner
def retrain(_request: HttpRequest, project: Project) -> HttpResponse:
    loop.start_retraining(project)
    return redirect(project)


@for_owner
def about(request: HttpRequest, project: Project) -> HttpResponse:
    form = AboutForm(request.POST or None, instance=project)
    if form.is_valid():
        form.save()
        messages.success(request, "The next release will say so.")
        return redirect(project)
    return render(request, "dashboard/about.html", {"project": project, "form": form})


@require_POST
@for_owner
def release(request: HttpRequest, project: Project) -> HttpResponse:
    start_release(
        project, unvalidated="unvalidated" in request.POST, formats=request.POST.getlist("format")
    )
    messages.success(
        request, "The release will appear below. If nothing has changed, the last one stands."
    )
    return redirect(project)


@require_POST
@for_owner
def study(request: HttpRequest, project: Project, version: int) -> HttpResponse:
    items = posted(request, "items", forms.IntegerField(min_value=1, max_value=MOST_ITEMS))
    start_study(get_object_or_404(project.releases, version=version), items)
    return redirect(project)


@for_owner
def download(_request: HttpRequest, project: Project, version: int, part: str) -> HttpResponse:
    return release_file(get_object_or_404(project.releases, version=version), part)
