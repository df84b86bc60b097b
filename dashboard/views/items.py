"""The list of items, and an item's page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from annotation.models import Vote
from corpus.models import Project, Split, State
from dashboard.paging import ItemPage
from dashboard.views.access import for_owner
from workflow.stories import find_items, showings_of, steps_of


@for_owner
def items(request: HttpRequest, project: Project) -> HttpResponse:
    state, split, text = (request.GET.get(name, "") for name in ("state", "split", "q"))
    found = find_items(project, state, split, text, "unanimous" in request.GET)
    context = {
        "project": project,
        "page": ItemPage(found, request.GET.dict(), 25),
        "states": State.choices,
        "splits": Split.choices,
    }
    return render(request, "dashboard/items.html", context)


@for_owner
def story(request: HttpRequest, project: Project, number: int) -> HttpResponse:
    item = get_object_or_404(project.items.select_related("pool"), number=number)
    context = {
        "project": project,
        "item": item,
        "steps": steps_of(item),
        "showings": [
            (showing, [(vote, _marks(vote, len(showing.endings))) for vote in showing.votes.all()])
            for showing in showings_of(item)
        ],
        "actions": item.actions.select_related("user", "item").order_by("-pk"),
    }
    return render(request, "dashboard/item.html", context)


def _marks(vote: Vote, count: int) -> list[str]:
    picks = {vote.best: " best", vote.second: " second"}
    return [vote.ratings[rank : rank + 1].upper() + picks.get(rank, "") for rank in range(count)]
