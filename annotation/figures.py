"""What validation has cost and shown so far. The page, the commands and the card all read this."""

from dataclasses import dataclass

from django.db.models import Avg, Count, Q

from annotation.models import Showing, Vote
from corpus.models import Ending, Project
from hellaswag.verdicts import Verdict


@dataclass(frozen=True)
class Figures:
    votes: int
    surplus_votes: int
    repeat_votes: int  # cast by someone who had seen the item or its source before
    annotators: int
    # Over every decided showing, not only the approved ones, which agree by construction.
    agreement: float | None
    rating_agreement: float | None
    plausible_endings: int
    gibberish_endings: int


def validation_figures(project: Project) -> Figures:
    counted = Q(standing=Vote.Standing.COUNTED)
    votes = Vote.objects.filter(lease__annotator__project=project).aggregate(
        votes=Count("pk", filter=counted),
        surplus_votes=Count("pk", filter=Q(standing=Vote.Standing.SURPLUS)),
        repeat_votes=Count("pk", filter=counted & Q(lease__is_repeat=True)),
        annotators=Count("lease__annotator", filter=counted, distinct=True),
    )
    agreement = Showing.objects.filter(campaign__project=project).aggregate(
        picks=Avg("agreement"), ratings=Avg("rating_agreement")
    )
    rejected = Ending.objects.filter(item__project=project, position__isnull=False).aggregate(
        plausible_endings=Count("pk", filter=Q(verdict=Verdict.PLAUSIBLE)),
        gibberish_endings=Count("pk", filter=Q(verdict=Verdict.GIBBERISH)),
    )
    return Figures(
        agreement=agreement["picks"], rating_agreement=agreement["ratings"], **votes, **rejected
    )
