"""Reviewers' pages."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation import briefs, checks, reviews
from annotation.models import Role, Showing
from corpus.models import Item, Project
from corpus.projects import owns
from dashboard.downloads import faults_file
from dashboard.paging import ItemPage
from dashboard.quality_forms import EditForm
from dashboard.views.access import for_reviewer, user_of
from hellaswag.errors import WorkbenchError


@for_reviewer
def queue(request: HttpRequest, project: Project) -> HttpResponse:
    waiting = reviews.queue(project).prefetch_related("showings")
    page = ItemPage(waiting, request.GET.dict(), 50)
    actions = project.actions.exclude(item=None).select_related("user", "item")
    context = {
        "project": project,
        "page": page,
        "rows": [(item, reviews.causes(item)) for item in page],
        "actions": actions.order_by("-pk")[:50],
    }
    return render(request, "dashboard/queue.html", context)


@for_reviewer
def faults(_request: HttpRequest, project: Project) -> HttpResponse:
    return faults_file(project)


@for_reviewer
def review(request: HttpRequest, project: Project, number: int) -> HttpResponse:
    item = get_object_or_404(project.items, number=number)
    if (showing := item.showings.order_by("number").last()) is None:
        raise Http404
    action, problem = request.POST.get("action"), ""
    data = request.POST if action == "edit" else None
    form = EditForm(
        data, initial=showing.content, endings=showing.endings, use_required_attribute=False
    )
    if action and (action != "edit" or form.is_valid()):
        try:
            _act(request, item, showing, form)
        except WorkbenchError as error:
            problem = str(error)
        else:
            messages.success(request, f"Item {item.number} is done.")
            following = reviews.queue(project).first()
            if following is None:
                return redirect("queue", project.slug)
            return redirect("review", project.slug, following.number)
    reviews.note_seen(showing, user_of(request))
    context = {
        "project": project,
        "item": item,
        "showing": showing,
        "endings": briefs.endings(item, showing),
        "remarks": briefs.remarks(item),
        "form": form,
        "problem": problem,
        "promotable": checks.unanimous(project).filter(pk=showing.pk).exists(),
        "actions": item.actions.select_related("user", "item").order_by("-pk"),
    }
    return render(request, "dashboard/review.html", context)


def _act(request: HttpRequest, item: Item, showing: Showing, form: EditForm) -> None:
    if request.POST.get("showing") != str(showing.pk):
        raise WorkbenchError(reviews.CHANGED)
    note = request.POST.get("note", "").replace("\0", "").strip()
    rejected = {r for r in range(len(showing.endings)) if str(r) in request.POST.getlist("reject")}
    user = user_of(request)
    match request.POST["action"]:
        case "approve":
            reviews.approve(showing, rejected, user, note)
        case "replace":
            reviews.replace(showing, rejected, user, note)
        case "drop":
            reviews.drop(showing, user, note)
        case "dismiss":
            reviews.dismiss(showing, user, note)
        case "edit":
            reviews.edit(showing, form.cleaned_data["context"], form.endings(), user, note)
        case Role.CHECK | Role.QUIZ as role if owns(user, item.project):
            checks.promote(item, role, note, user)
        case _:
            raise WorkbenchError("That is not something that you can do to an item.")
