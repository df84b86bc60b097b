"""Human accuracy: fresh people choose one of four, on a random sample of a frozen release."""

import io
import json
import zipfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from annotation import texts
from annotation.models import Campaign, Role, Showing, Slot, Standing, Vote
from annotation.slots import new_slots
from corpus.models import Reason
from corpus.projects import lock_project
from hellaswag import stats
from hellaswag.errors import WorkbenchError
from hellaswag.formats.release import TEST_LABELS
from hellaswag.seeds import derive_rng
from hellaswag.verdicts import Outcome
from workflow.loop import Policy
from workflow.models import Release, Study
from workflow.releases import read_archive

PEOPLE = 5
DEFAULT_ITEMS = 200


def _labelled_rows(release: Release) -> list[dict[str, Any]]:
    def read(part: str, prefix: str) -> list[dict[str, Any]]:
        with zipfile.ZipFile(io.BytesIO(read_archive(release, part))) as archive:
            names = [name for name in archive.namelist() if name.startswith(prefix)]
            return [json.loads(line) for name in names for line in archive.read(name).splitlines()]

    labels = {row["ind"]: row for row in read("private", TEST_LABELS)}
    return [row | labels.get(row["ind"], {}) for row in read("public", "data/")]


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
    rows = [row for row in _labelled_rows(release) if row["source_id"] not in spent]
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


def human_accuracy(study: Study) -> HumanAccuracy:
    campaign = study.campaign
    votes = Vote.objects.filter(showing__campaign=campaign, showing__role=Role.REAL)
    finished = votes.filter(standing=Standing.COUNTED, showing__outcome=Outcome.MEASURED)
    picks: defaultdict[tuple[int, str], Counter[int | None]] = defaultdict(Counter)
    for showing, source, best in finished.values_list("showing", "showing__source", "best"):
        picks[showing, source][best] += 1
    sources = [source for _, source in picks]
    alone, together = [], []
    for counts in picks.values():
        leaders = [pick for pick, count in counts.items() if count == max(counts.values())]
        alone.append(counts[0] / counts.total())
        together.append((0 in leaders) / len(leaders))
    return HumanAccuracy(
        study.release.version,
        campaign.project.simulated,
        campaign.showings.count(),
        len(picks),
        stats.accuracy(alone, sources) if picks else None,
        stats.accuracy(together, sources) if picks else None,
        votes.filter(standing=Standing.EXCLUDED).count(),
    )
