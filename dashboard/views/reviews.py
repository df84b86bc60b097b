"""Reviewers' pages."""

from collections import Counter
from typing import Any

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation import checks, reviews
from annotation.faults import write_faults
from annotation.models import Lease, Role, Showing, Standing, Vote
from corpus.models import Item, Project
from corpus.projects import owned_projects
from dashboard.quality_forms import EditForm
from dashboard.views.access import for_reviewer
from dashboard.views.downloads import attachment
from hellaswag.errors import WorkbenchError
from hellaswag.verdicts import LETTERS, Verdict


@for_reviewer
def queue(request: HttpRequest, project: Project) -> HttpResponse:
    waiting = reviews.queue(project).prefetch_related("showings")
    page = Paginator(waiting, 50).get_page(request.GET.get("page"))
    actions = project.actions.exclude(item=None).select_related("user", "item")
    context = {
        "project": project,
        "page": page,
        "rows": [(i, sorted({s.review for s in i.showings.all()} - {""})) for i in page],
        "actions": actions.order_by("-pk")[:50],
    }
    return render(request, "dashboard/queue.html", context)


@for_reviewer
def faults(_request: HttpRequest, project: Project) -> HttpResponse:
    response = attachment("", f"{project.slug}-faults.csv", "text/csv")
    write_faults(project, response)
    return response


@for_reviewer
def review(request: HttpRequest, project: Project, number: int) -> HttpResponse:
    assert isinstance(request.user, User)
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
            _act(request, request.user, item, showing, form)
        except WorkbenchError as error:
            problem = str(error)
        else:
            messages.success(request, f"Item {item.number} is done.")
            following = reviews.queue(project).first()
            if following is None:
                return redirect("queue", project.slug)
            return redirect("review", project.slug, following.number)
    reviews.note_seen(showing, request.user)
    votes = Vote.objects.filter(showing__item=item).exclude(
        standing__in=(Standing.SUPERSEDED, Standing.PROVISIONAL, Standing.VOID)
    )
    context = {
        "project": project,
        "item": item,
        "showing": showing,
        "endings": _endings(item, showing),
        "remarks": votes.exclude(flag="", comment="").select_related("annotator__user", "showing"),
        "skips": Lease.objects.filter(showing__item=item).exclude(comment=""),
        "form": form,
        "problem": problem,
        "promotable": checks.unanimous(project).filter(pk=showing.pk).exists(),
        "actions": item.actions.select_related("user", "item").order_by("-pk"),
    }
    return render(request, "dashboard/review.html", context)


def _act(request: HttpRequest, user: User, item: Item, showing: Showing, form: EditForm) -> None:
    if request.POST.get("showing") != str(showing.pk):
        raise WorkbenchError("This item has changed since you opened it. Look at it again.")
    note = request.POST.get("note", "").replace("\0", "").strip()
    rejected = {r for r in range(len(showing.endings)) if str(r) in request.POST.getlist("reject")}
    is_owner = owned_projects(user).filter(pk=item.project_id).exists()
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
        case Role.CHECK | Role.QUIZ as role if is_owner:
            checks.promote(item, role, note, user)
        case _:
            raise WorkbenchError("That is not something that you can do to an item.")


def _endings(item: Item, showing: Showing) -> list[dict[str, Any]]:
    votes = list(showing.votes.filter(standing=Standing.COUNTED))
    verdicts = dict(item.endings.values_list("position", "verdict"))
    bests = Counter(vote.best for vote in votes)
    return [
        {
            "text": text,
            "ratings": [
                sum(v.ratings[rank : rank + 1] == letter for v in votes) for letter in LETTERS
            ],
            "best": bests[rank],
            "verdict": verdicts.get(position, ""),
            "rejected": verdicts.get(position) in (Verdict.PLAUSIBLE, Verdict.GIBBERISH),
        }
        for rank, (position, text) in enumerate(
            zip([None, *showing.wrong], showing.endings, strict=True)
        )
    ]
