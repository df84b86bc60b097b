"""Finding items, and one item's whole story."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from annotation import checks
from annotation.models import Vote
from corpus.models import Item, Project, Split, State
from dashboard.views.access import for_owner


@for_owner
def items(request: HttpRequest, project: Project) -> HttpResponse:
    asked = {
        name: request.GET.get(name, "").replace("\0", "").strip()
        for name in ("state", "split", "q")
    }
    found = project.items.filter(
        **{name: asked[name] for name in ("state", "split") if asked[name]}
    )
    if text := asked["q"]:
        matches = Q(context__icontains=text) | Q(true_ending__icontains=text)
        matches |= Q(category__icontains=text) | Q(source=text)
        number = text.removeprefix("#")
        found = found.filter(
            matches | Q(number=int(number)) if number.isdecimal() and len(number) < 10 else matches
        )
    if "unanimous" in request.GET:
        found = found.filter(pk__in=checks.unanimous(project).values("item"))
    listed = found.select_related("lineup", "pool").order_by("number")
    page = Paginator(listed, 25).get_page(request.GET.get("page"))
    rows = [
        (item, [item.pool.candidates[p] for p in item.lineup.wrong] if item.lineup else [])
        for item in page
    ]
    choices = {"states": State.choices, "splits": Split.choices}
    context = {"project": project, "page": page, "rows": rows, **asked, **choices}
    return render(request, "dashboard/items.html", context)


@for_owner
def story(request: HttpRequest, project: Project, number: int) -> HttpResponse:
    item = get_object_or_404(project.items.select_related("pool"), number=number)
    votes = Vote.objects.select_related("annotator__user").order_by("pk")
    showings = item.showings.prefetch_related(Prefetch("votes", votes)).order_by("number")
    context = {
        "project": project,
        "item": item,
        "lineups": _lineups(item),
        "showings": [
            (showing, [(vote, _marks(vote, len(showing.endings))) for vote in showing.votes.all()])
            for showing in showings
        ],
        "actions": item.actions.select_related("user", "item").order_by("-pk"),
    }
    return render(request, "dashboard/item.html", context)


def _lineups(item: Item) -> list[dict[str, Any]]:
    """Those that changed the wrong endings, and not only the reserves."""
    verdicts = dict(item.endings.values_list("position", "verdict"))
    rows, before = [], set[int]()
    for lineup in item.lineups.order_by("pk"):
        if set(lineup.wrong) != before:
            endings = [
                (item.pool.candidates[p], bool(before) and p not in before, verdicts.get(p, ""))
                for p in lineup.wrong
            ]
            rows.append({"lineup": lineup, "endings": endings})
        before = set(lineup.wrong)
    return rows


def _marks(vote: Vote, count: int) -> list[str]:
    picks = {vote.best: " best", vote.second: " second"}
    return [vote.ratings[rank : rank + 1].upper() + picks.get(rank, "") for rank in range(count)]
