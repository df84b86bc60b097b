"""What validation has cost and shown so far. The page, the commands and the card all read this."""

from dataclasses import dataclass, fields
from typing import Any

from django.db.models import Avg, Count, Q

from annotation.models import Agreement, Annotator, Campaign, Role, Standing, Vote
from corpus.models import Ending, Project, State
from hellaswag import stats
from hellaswag.verdicts import Verdict
from hellaswag.votes import agreement


@dataclass(frozen=True)
class Figures:
    """Checks and quiz questions are in none of these but their own."""

    votes: int
    surplus_votes: int
    excluded_votes: int
    repeat_votes: int  # cast by someone who had seen the item or its source before
    annotators: int
    excluded_annotators: int
    flagged_annotators: int  # whose votes still count
    check_votes: int
    # Over every decided showing, not only the approved ones, which agree by construction.
    agreement: float | None
    agreement_by_round: list[dict[str, Any]]  # `round`, and the fields of an Estimate
    votes_a_showing: float | None
    rating_agreement: list[dict[str, Any]]  # the stored `Agreement` rows: round 0, if any, is first
    plausible_endings: int
    gibberish_endings: int
    approved_by_reviewers: int
    edited_by_reviewers: int


def validation_figures(project: Project) -> Figures:
    counted = Q(standing=Standing.COUNTED)
    votes = Vote.objects.filter(showing__item__project=project).aggregate(
        votes=Count("pk", filter=counted),
        surplus_votes=Count("pk", filter=Q(standing=Standing.SURPLUS)),
        excluded_votes=Count("pk", filter=Q(standing=Standing.EXCLUDED)),
        repeat_votes=Count("pk", filter=counted & Q(lease__is_repeat=True)),
        annotators=Count("annotator", filter=counted, distinct=True),
    )
    approved = Q(item__state=State.APPROVED)
    showings = (
        project.showings.exclude(item=None)
        .exclude(outcome="")
        .aggregate(
            votes_a_showing=Avg("wanted", filter=Q(overruled=False)),
            approved_by_reviewers=Count(
                "pk", filter=approved & Q(overruled=True, outcome="approved")
            ),
            edited_by_reviewers=Count("item", filter=approved & Q(edition__gt=0), distinct=True),
            mean=Avg("agreement"),
        )
    )
    rejected = Ending.objects.filter(item__project=project).aggregate(
        plausible_endings=Count("pk", filter=Q(verdict=Verdict.PLAUSIBLE)),
        gibberish_endings=Count("pk", filter=Q(verdict=Verdict.GIBBERISH)),
    )
    rating = project.campaigns.filter(kind=Campaign.Kind.RATE)
    stored = Agreement.objects.filter(campaign__in=rating)
    checks = Vote.objects.filter(
        showing__project=project, lease__campaign__in=rating, showing__role=Role.CHECK
    )
    return Figures(
        agreement=showings.pop("mean"),
        agreement_by_round=agreement_by_round(project),
        rating_agreement=list(
            stored.values("round", *(f.name for f in fields(agreement.Agreement)))
        ),
        excluded_annotators=project.annotators.filter(excluded=True).count(),
        flagged_annotators=sum(a.flagged for a in project.annotators.filter(excluded=False)),
        check_votes=checks.filter(standing__in=(Standing.COUNTED, Standing.EXCLUDED)).count(),
        **votes,
        **showings,
        **rejected,
    )


def agreement_by_round(project: Project) -> list[dict[str, Any]]:
    """Over items' first showings, their second ones, and so on. A showing is one observation."""
    decided = project.showings.exclude(item=None).exclude(outcome="").exclude(agreement=None)
    rounds = decided.values_list("number").annotate(Avg("agreement"), Count("pk"))
    return [
        {"round": number} | vars(stats.proportion(mean, size))
        for number, mean, size in rounds.order_by("number")
    ]


def describe_annotator(annotator: Annotator) -> dict[str, Any]:
    tally = annotator.tally
    accuracy = tally.items and stats.proportion(tally.items_right / tally.items, tally.items)
    matrix = (annotator.confusions or {}).get("ratings")
    statuses = {
        "excluded": annotator.excluded,
        "trusted": annotator.trusted,
        "failed the quiz": annotator.failed_quiz,
        "flagged": annotator.flagged,
        "active": annotator.answered,
        "starting": True,
    }
    return {
        "id": annotator.pk,
        "name": str(annotator),
        "status": next(name for name, holds in statuses.items() if holds),
        "answered": annotator.answered,
        "quiz": [annotator.quiz_right, annotator.quiz_answered],
        "checks": [tally.checks_right, tally.checks],
        "picks_true": vars(accuracy) if accuracy else None,
        "rating_accuracy": matrix and sum(row[n] for n, row in enumerate(matrix)) / len(matrix),
        "hurried": tally.hurried,
        "flat": tally.flat,
        "one_position": max(tally.positions),
        "longest": tally.longest,
        "carelessness": annotator.carelessness if tally.answers else None,
    }
