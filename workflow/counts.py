"""The figures that take a pass over a project's items or votes.

Pages show a small project's exactly. A large one's are stored, shown with their time, and counted
again by a chore for as long as someone is looking. Nothing is decided or published from those.
"""

import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation import checks, reviews
from annotation.figures import Figures, validation_figures
from annotation.models import Campaign
from annotation.turns import why_stuck
from corpus.models import Item, Project, Reason, State
from corpus.projects import LARGE, count_states, size_of
from filtering.retraining import why_not_retrain
from jobs.scheduler import for_each, periodic
from workflow.builds import buildable
from workflow.models import StoredCounts
from workflow.recruiting import votes_needed

LEAST_REST_SECONDS, REST_FACTOR = 5, 10  # counting takes at most a tenth of the scheduler's time


@dataclass(frozen=True)
class Counts:
    states: dict[str, int]
    reasons: dict[str, int]  # why items were dropped or set aside, in words
    buildable: int
    to_review: int
    validation: Figures
    retraining_obstacle: str
    campaigns: list[dict[str, Any]]  # `id`, `votes_needed`, and why it is `stuck`
    checks: list[dict[str, int]]  # of each task with a known answer: `id`, `answers` and `passes`
    counted_at: datetime | None = None  # None: just now

    def of(self, campaign: Campaign) -> dict[str, Any]:
        unknown = {"votes_needed": None, "stuck": ""}
        return next((row for row in self.campaigns if row["id"] == campaign.pk), unknown)


def exact_counts(project: Project) -> Counts:
    reasons = project.items.exclude(reason="").values_list("reason").annotate(Count("pk"))
    return Counts(
        count_states(project),
        {str(Reason(reason).label): count for reason, count in reasons.order_by("reason")},
        buildable(project).count(),
        reviews.queue(project).count(),
        validation_figures(project),
        why_not_retrain(project),
        [
            {"id": one.pk, "votes_needed": votes_needed(one), "stuck": why_stuck(one)}
            for one in project.campaigns.all()
        ],
        list(checks.with_results(checks.keyed(project)).values("id", "answers", "passes")),
    )


def recent_counts(project: Project) -> Counts:
    if size_of(project) < LARGE:
        return exact_counts(project)
    stored = StoredCounts.objects.filter(project=project)
    _ask_for_recount(stored)
    if last := stored.first():
        with suppress(KeyError, TypeError):  # another version stored other fields
            figures = Figures(**last.counts["validation"])
            return Counts(**last.counts | {"validation": figures, "counted_at": last.counted_at})
    return recount(project)


def with_sizes(projects: QuerySet[Project]) -> list[tuple[Project, int, int]]:
    """Each with its items, and how many of them are approved."""
    stored = StoredCounts.objects.filter(project__in=projects)
    _ask_for_recount(stored)
    last = Item.objects.filter(project=OuterRef("pk")).order_by("-number").values("number")[:1]
    sized = list(projects.annotate(size=Coalesce(Subquery(last) + 1, 0)))
    approved = dict(stored.values_list("project", "approved"))
    others = Item.objects.filter(project__in=[p for p in sized if p.pk not in approved])
    approved |= others.filter(state=State.APPROVED).values_list("project").annotate(Count("pk"))
    return [(project, project.size, approved.get(project.pk, 0)) for project in sized]


def _ask_for_recount(stored: QuerySet[StoredCounts]) -> None:
    stale = stored.filter(wanted=False, fresh_until__lt=timezone.now())
    if stale.exists():  # so that most visits take no write lock
        stale.update(wanted=True)


def recount(project: Project) -> Counts:
    counted_at, started = timezone.now(), time.monotonic()
    counts = exact_counts(project)
    rest = max(LEAST_REST_SECONDS, REST_FACTOR * (time.monotonic() - started))
    fields = {
        "counts": asdict(counts),
        "approved": counts.states[State.APPROVED],
        "counted_at": counted_at,
        "fresh_until": counted_at + timedelta(seconds=rest),
        "wanted": False,
    }
    StoredCounts.objects.update_or_create(project=project, defaults=fields)
    return counts


@periodic
def recount_wanted() -> None:
    for_each(Project.objects.filter(stored_counts__wanted=True), recount)
