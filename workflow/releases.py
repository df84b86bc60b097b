"""Freezing a project's items as a release."""

import hashlib
import io
import json
import uuid
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Max, QuerySet

from annotation import disclosure
from annotation.figures import validation_figures
from annotation.models import Campaign
from annotation.weighing import weigh_latest
from corpus.models import ABOUT, Item, Lineup, Pool, Project, Split, State
from filtering.judging import judge_job
from filtering.models import Run
from filtering.preflight import FEWEST_ITEMS, FEWEST_SOURCES
from filtering.retraining import latest_run
from hellaswag.batches import chunks
from hellaswag.datasets import Dataset
from hellaswag.errors import WorkbenchError
from hellaswag.formats import archives, companions
from hellaswag.formats.card import write_card
from hellaswag.formats.croissant import croissant
from hellaswag.formats.datasets import dataset_of_rows
from hellaswag.formats.release import (
    TEST_LABELS,
    TEST_VOTES,
    Entry,
    data_files,
    labelled_by_split,
    rows_by_split,
)
from hellaswag.leaks import Exposure, find_leaks
from hellaswag.seeds import derive_seed
from hellaswag.verdicts import NEEDED_WRONG
from jobs import control
from jobs.models import ACTIVE, Job, Queue
from jobs.steps import Commit, Context, Next, job_kind
from workflow.models import Release

_RULES = ("min_votes", "max_votes", "confidence", "majority", "allow_repeats")


def _eligible(project: Project, unvalidated: bool) -> QuerySet[Item]:
    states = [State.APPROVED, *([State.FILTERED, State.VALIDATING] if unvalidated else [])]
    return project.items.filter(state__in=states).order_by("number")


@transaction.atomic
def start_release(
    project: Project,
    *,
    unvalidated: bool = False,
    judges: bool = True,
    formats: Collection[str] = (),
) -> Job:
    """Start a release, or return the one with these options that is under way."""
    if unknown := set(formats) - set(companions.OPTIONAL):
        raise WorkbenchError(
            f"There is no format '{min(unknown)}'. Choose from {', '.join(companions.OPTIONAL)}."
        )
    if not _eligible(project, unvalidated).exists():
        raise WorkbenchError(
            f"'{project}' has no filtered items yet. Build it first."
            if not _eligible(project, True).exists()
            else f"'{project}' has no approved items yet. Validate some, or export unvalidated "
            "items (--unvalidated)."
        )
    params = {
        "project": project.pk,
        "unvalidated": unvalidated,
        "judges": judges,
        "formats": sorted(set(formats)),
    }
    for job in Job.objects.filter(scope=project.scope, kind="release", status__in=ACTIVE):
        if job.params == params:
            return job
    seed = derive_seed(project.seed, "release")
    return control.start("release", project.scope, params, seed, lock="release")


@job_kind("release", "Make a release", Queue.CPU)
def make_release(context: Context) -> Commit:
    project = Project.objects.get(pk=context.params["project"])
    return (_freeze if context.job.step else _pin)(context, project)


def _pin(context: Context, project: Project) -> Commit:
    context.announce("Choosing the items", 0, 0)
    weigh_latest(project)  # it writes outside the commit, but only what any worker would write
    eligible = list(_eligible(project, context.params["unvalidated"]).defer("imported_endings"))
    exposures = [
        Exposure(f"{item.context} {item.opening}", item.true_ending, item.split != Split.TRAIN)
        for item in eligible
    ]
    leaks = find_leaks(exposures)
    items = [item for index, item in enumerate(eligible) if index not in leaks]
    pins = [[item.number, item.lineup_id] for item in items]
    run = latest_run(project, Run.Kind.FILTER)
    record = _record(project, items, run) | {"left_out_as_leaks": len(leaks)}
    record |= {"formats": context.params.get("formats", []), "audited": context.params["judges"]}
    judged = bool(
        context.params["judges"]
        and run
        and run.settings.judges
        and len(items) >= FEWEST_ITEMS
        and len({item.source for item in items}) >= FEWEST_SOURCES
    )
    inputs = hashlib.sha256(json.dumps([pins, record, judged], sort_keys=True).encode()).hexdigest()
    if same := project.releases.filter(inputs=inputs).first():
        return lambda: Next({"version": same.version}, done=True)
    children = [judge_job(project.pk, run.settings, pins, context.seed)] if run and judged else []
    state = {"pins": pins, "record": record, "inputs": inputs}
    return lambda: Next(state, children=children, shares=(0, 0.95))


def _record(project: Project, items: Sequence[Item], run: Run | None) -> dict[str, Any]:
    sizes = Counter(item.split for item in items)
    zero_shot = Counter(item.split for item in items if item.zero_shot)
    pools = Pool.objects.filter(item__project=project).exclude(generator="")
    rounds = list(run.rounds.all()) if run else []
    return {
        "name": project.name,
        "description": project.description,
        "about": {name: getattr(project, name) for name in ABOUT if name != "description"},
        "task": companions.task_name(project.slug),
        "canary": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{project.slug} {project.created_at}")),
        "pay": disclosure.pay(project),
        "simulated": project.simulated,
        "unvalidated": sum(item.state != State.APPROVED for item in items),
        "splits": {s: {"items": sizes[s], "zero_shot": zero_shot[s]} for s in Split.values},
        "generators": list(
            pools.order_by("generator").values_list("generator", flat=True).distinct()
        ),
        "filter": run
        and {
            "settings": run.config,
            "rounds": len(rounds),
            "first": asdict(rounds[0].headline[1]),
            "last": asdict(rounds[-1].headline[1]),
        },
        "retrainings": project.runs.filter(kind=Run.Kind.RETRAIN).exclude(finished_at=None).count(),
        "validation": asdict(validation_figures(project)),
        "rules": project.campaigns.filter(kind=Campaign.Kind.RATE).values(*_RULES).first(),
    }


def _entries(pins: Sequence[Sequence[int]]) -> list[Entry]:
    entries = []
    for chunk in chunks(lineup_id for _, lineup_id in pins):
        lineups = Lineup.objects.select_related("item__pool").in_bulk(chunk)
        for lineup in (lineups[pk] for pk in chunk):
            item = lineup.item
            wrong = tuple(item.pool.candidates[p] for p in lineup.wrong[:NEEDED_WRONG])
            entries.append(
                Entry(item.number, item.prompt, wrong, item.split, item.zero_shot, item.source)
            )
    return entries


def _audit(entries: Sequence[Entry], seed: int) -> list[dict[str, Any]] | None:
    """Only the probes' figures, since examples and giveaway words would tell of test answers."""
    from hellaswag.audit.auditing import audit  # scikit-learn is slow to import

    labelled = (row for rows in labelled_by_split(entries).values() for row in rows)
    try:
        return [probe.to_json() for probe in audit(dataset_of_rows("", labelled), seed=seed).probes]
    except WorkbenchError:  # too few items or sources, which the card says
        return None


def assemble(
    record: dict[str, Any], entries: Sequence[Entry], votes: bytes, test_votes: bytes
) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The public files and the private ones. The same arguments give the same bytes."""
    rows, labels = rows_by_split(entries)
    public = data_files(rows) | companions.for_harnesses(rows, record["task"], record["version"])
    for name in record["formats"]:
        public |= companions.OPTIONAL[name](rows)
    public["croissant.json"] = croissant(record, rows, public)
    public |= {"README.md": write_card(record).encode(), "votes.csv": votes}
    return public, {TEST_LABELS: labels, TEST_VOTES: test_votes}


def _freeze(context: Context, project: Project) -> Commit:
    context.announce("Writing the files", 0.95, 1)
    state = context.state
    version = project.releases.aggregate(last=Max("version", default=0))["last"] + 1
    findings = [finding for result in context.results() for finding in result["judges"]]
    record = state["record"] | {"version": version, "judges": findings}
    record["date"] = context.job.created_at.date().isoformat()
    entries = _entries(state["pins"])
    record["audit"] = _audit(entries, context.job.seed) if record["audited"] else None
    votes = disclosure.vote_tables(project, {entry.number for entry in entries})
    public, private = assemble(record, entries, *votes)
    stored = {}
    for part, files in (("public", archives.with_checksums(public)), ("private", private)):
        data = archives.pack(files)
        name = f"releases/{project.pk}/v{version}-{part}-{uuid.uuid4().hex[:8]}.zip"
        stored[f"{part}_archive"] = default_storage.save(name, ContentFile(data))
        stored[f"{part}_sha256"] = hashlib.sha256(data).hexdigest()

    def commit() -> Next:
        Release.objects.create(
            project=project, version=version, inputs=state["inputs"], record=record, **stored
        )
        return Next({"version": version}, done=True)

    return commit


def get_release(project: Project, version: int | None) -> Release:
    """The latest, without a version."""
    releases = project.releases.order_by("version")
    if release := (releases.filter(version=version) if version else releases).last():
        return release
    raise WorkbenchError(f"'{project}' has no release {version or 'yet. Export one first'}.")


def read_archive(release: Release, part: str) -> bytes:
    """The "public" or the "private" zip file, checked against its checksum."""
    try:
        with default_storage.open(getattr(release, f"{part}_archive")) as file:
            data = bytes(file.read())
    except FileNotFoundError:
        data = b""
    if hashlib.sha256(data).hexdigest() != getattr(release, f"{part}_sha256"):
        raise WorkbenchError(
            f"The stored copy of {release} is missing or damaged. Restore it from a backup."
        )
    return data


def labelled_rows(release: Release) -> list[dict[str, Any]]:
    def read(part: str, prefix: str) -> list[dict[str, Any]]:
        with zipfile.ZipFile(io.BytesIO(read_archive(release, part))) as archive:
            names = [name for name in archive.namelist() if name.startswith(prefix)]
            return [json.loads(line) for name in names for line in archive.read(name).splitlines()]

    labels = {row["ind"]: row for row in read("private", TEST_LABELS)}
    return [row | labels.get(row["ind"], {}) for row in read("public", "data/")]


def dataset_of(release: Release) -> Dataset:
    """With its test labels."""
    domains = dict(release.project.items.exclude(domain="").values_list("number", "domain"))
    return dataset_of_rows(str(release), labelled_rows(release), domains)
