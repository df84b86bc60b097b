"""Human accuracy: fresh people choose one of four, on a random sample of a frozen release."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from annotation import texts
from annotation.models import Campaign, Role, Showing, Slot, Standing, Vote
from annotation.slots import new_slots
from corpus.models import Reason
from corpus.projects import lock_project
from hellaswag import stats
from hellaswag.errors import WorkbenchError
from hellaswag.seeds import derive_rng
from hellaswag.verdicts import Outcome
from workflow.loop import Policy
from workflow.models import Release, Study
from workflow.releases import labelled_rows

PEOPLE = 5
DEFAULT_ITEMS, MOST_ITEMS = 200, 10_000


@transaction.atomic
def start_study(release: Release, items: int = DEFAULT_ITEMS) -> Study:
    project = lock_project(release.project)
    if Study.objects.filter(release=release).exists():
        raise WorkbenchError(f"The human accuracy of {release} is measured once, and has begun.")
    policy = Policy.of(project)
    campaign = Campaign.objects.create(
        project=project,
        kind=Campaign.Kind.CHOOSE,
        min_votes=PEOPLE,
        max_votes=PEOPLE,
        quiz_size=policy.quiz_size,
        check_every=policy.check_every,
        pause_careless=policy.pause_careless,
        consent=project.campaigns.values_list("consent", flat=True).first() or texts.CONSENT,
        instructions=texts.CHOOSE,
    )
    # An item may have become a quiz question or a check since the release.
    spent = set(project.items.filter(reason=Reason.USED_AS_CHECK).values_list("source", flat=True))
    rows = [row for row in labelled_rows(release) if row["source_id"] not in spent]
    sample = derive_rng(project.seed, "study", release.version).permutation(len(rows))[:items]
    showings = Showing.objects.bulk_create(_showing(campaign, rows[index]) for index in sample)
    Slot.objects.bulk_create(slot for showing in showings for slot in new_slots(showing, PEOPLE))
    return Study.objects.create(release=release, campaign=campaign)


def _showing(campaign: Campaign, row: dict[str, Any]) -> Showing:
    endings = list(row["endings"])
    endings.insert(0, endings.pop(row["label"]))
    content = {"category": row["activity_label"], "context": row["ctx_a"], "opening": row["ctx_b"]}
    return Showing(
        project_id=campaign.project_id,
        campaign=campaign,
        source=row["source_id"],
        content=content | {"endings": endings},
        wanted=PEOPLE,
    )


@dataclass(frozen=True)
class HumanAccuracy:
    """Over the items that have all their votes. A flag is a wrong answer, and a tie is shared."""

    version: int
    simulated: bool
    items: int
    finished: int
    one_person: stats.Estimate | None
    majority: stats.Estimate | None
    excluded_votes: int


@dataclass(frozen=True)
class Mark:
    """How people did on one item."""

    source: str
    context: str
    true_ending: str
    alone: float
    together: float


def _votes(study: Study) -> QuerySet[Vote]:
    return Vote.objects.filter(showing__campaign=study.campaign, showing__role=Role.REAL)


def marks_of(study: Study) -> list[Mark]:
    picks: defaultdict[int, Counter[int | None]] = defaultdict(Counter)
    for pk, best in _votes(study).filter(standing=Standing.COUNTED).values_list("showing", "best"):
        picks[pk][best] += 1
    marks = []
    for showing in study.campaign.showings.filter(outcome=Outcome.MEASURED).order_by("pk"):
        if counts := picks[showing.pk]:
            leaders = [pick for pick, count in counts.items() if count == max(counts.values())]
            shown = showing.source, showing.content["context"], showing.endings[0]
            marks.append(Mark(*shown, counts[0] / counts.total(), (0 in leaders) / len(leaders)))
    return marks


def human_accuracy(study: Study) -> HumanAccuracy:
    marks = marks_of(study)
    sources = [mark.source for mark in marks]
    return HumanAccuracy(
        study.release.version,
        study.campaign.project.simulated,
        study.campaign.showings.count(),
        len(marks),
        stats.accuracy([mark.alone for mark in marks], sources) if marks else None,
        stats.accuracy([mark.together for mark in marks], sources) if marks else None,
        _votes(study).filter(standing=Standing.EXCLUDED).count(),
    )
