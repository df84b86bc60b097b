"""Owners' pages about annotators, and about what they are told and tested on."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation import checks, people
from annotation.figures import describe_annotator
from annotation.models import Role
from corpus.models import Project
from dashboard.quality_forms import GuidanceForm, KeyedTaskForm
from dashboard.views.access import for_owner, user_of
from hellaswag.errors import WorkbenchError
from workflow.counts import recent_counts
from workflow.loop import campaign_of, set_guidance


@for_owner
def annotators(request: HttpRequest, project: Project) -> HttpResponse:
    found = project.annotators.exclude(consented_at=None).select_related("user")
    actions = project.actions.exclude(annotator=None).select_related("user", "annotator__user")
    page = Paginator(found.order_by("-carelessness", "pk"), 50).get_page(request.GET.get("page"))
    context = {
        "project": project,
        "page": page,
        "annotators": [describe_annotator(a) | {"identity": a.worker} for a in page],
        "actions": actions.order_by("-pk")[:50],
    }
    return render(request, "dashboard/annotators.html", context)


@require_POST
@for_owner
def change_annotator(request: HttpRequest, project: Project, annotator_id: int) -> HttpResponse:
    annotator = get_object_or_404(project.annotators, pk=annotator_id)
    match request.POST.get("action"):
        case "exclude" | "reinstate" as action:
            count = people.set_excluded(annotator, action == "exclude", user_of(request))
            messages.success(request, f"{annotator} is {action}d. {count} verdicts were revisited.")
        case "trust" | "distrust" as action:
            people.set_trusted(annotator, action == "trust", user_of(request))
    return redirect("annotators", project.slug)


@for_owner
def guidance(request: HttpRequest, project: Project) -> HttpResponse:
    campaign = campaign_of(project)
    form = GuidanceForm(request.POST or None, initial=vars(campaign))
    if form.is_valid():
        set_guidance(campaign, **form.cleaned_data)
        messages.success(request, "The texts are saved.")
        return redirect("guidance", project.slug)
    results = {row["id"]: row for row in recent_counts(project).checks}
    tasks = [(task, results.get(task.pk)) for task in checks.keyed(project)]
    titles = {Role.EXAMPLE: "Worked examples", Role.QUIZ: "Quiz", Role.CHECK: "Hidden checks"}
    context = {
        "project": project,
        "form": form,
        "groups": [(r, title, [t for t in tasks if t[0].role == r]) for r, title in titles.items()],
    }
    return render(request, "dashboard/guidance.html", context)


@for_owner
def write_task(request: HttpRequest, project: Project, task_id: int | None = None) -> HttpResponse:
    campaign, old = campaign_of(project), None
    initial = {"role": request.GET.get("role")}
    if task_id is not None:
        old = get_object_or_404(checks.keyed(project), pk=task_id)
        initial = old.content | vars(old)
        initial |= {"true_ending": old.endings[0], "wrong_endings": "\n".join(old.endings[1:])}
    form = KeyedTaskForm(request.POST or None, initial=initial)
    if form.is_valid():
        try:
            form.write(campaign, old)
        except WorkbenchError as error:
            form.add_error(None, str(error))
        else:
            return redirect("guidance", project.slug)
    context = {"project": project, "form": form, "needed": checks.wrong_endings_shown(project)}
    return render(request, "dashboard/keyed_task.html", context)


@require_POST
@for_owner
def retire_task(request: HttpRequest, project: Project, task_id: int) -> HttpResponse:
    task = get_object_or_404(checks.keyed(project), pk=task_id)
    checks.overrule(task, retired="restore" not in request.POST)
    return redirect("guidance", project.slug)
