"""A release's table of results: every model that was evaluated on it, and people."""

import json
from collections import Counter
from typing import Any

from filtering import snapshots
from filtering.models import Evaluation
from hellaswag.evaluation.baselines import Baseline
from hellaswag.evaluation.evaluating import held_out
from hellaswag.evaluation.kinship import is_related
from hellaswag.evaluation.scores import sliced
from hellaswag.evaluation.tables import Entry, Table, results_table
from hellaswag.settings import Settings
from workflow.models import Release, Study
from workflow.studies import PEOPLE, marks_of
from workflow.subjects import of_release


def results_of(release: Release) -> Table:
    """Of evaluations of one model, the latest stands, so that a rerun cannot pick its best."""
    found = Evaluation.objects.filter(project=release.project, snapshot__version=release.version)
    done = found.filter(result__isnull=False).select_related("job").order_by("pk")
    latest = {json.dumps([e.title, _recipe(e)], sort_keys=True): e for e in done}.values()
    titles = Counter(evaluation.title for evaluation in latest)
    entries = [
        Entry(name, e.result["slices"], e.result["measure"], _is_related(e, release))
        for e in latest
        for name in [e.title if titles[e.title] == 1 else f"{e.title} (evaluation {e.pk})"]
        if e.result
    ]
    people, record = _people(release), release.record
    notes = ["The release was validated by simulated votes."] * record["simulated"]
    notes += [f"{record['unvalidated']:,} items are unvalidated."] * bool(record["unvalidated"])
    notes += ["People answered a random sample."] * bool(people and not record["simulated"])
    return results_table([*entries, *people], notes)


def _recipe(evaluation: Evaluation) -> dict[str, Any]:
    params = evaluation.job.params if evaluation.job else {"model": evaluation.title}
    return {key: params[key] for key in ("model", "baseline") if key in params}


def _is_related(evaluation: Evaluation, release: Release) -> bool:
    if not (run := release.record["filter"]):
        return False
    params = _recipe(evaluation)
    model = Baseline(**params["baseline"]) if "baseline" in params else params["model"]
    return is_related(model, Settings.from_json(run["settings"]))


def _people(release: Release) -> list[Entry]:
    """On the sampled items of the splits that models are scored on."""
    study = Study.objects.filter(release=release).first()
    if not (marks := marks_of(study) if study else []):
        return []
    by_text = {(mark.source, mark.context, mark.true_ending): mark for mark in marks}
    dataset = held_out(snapshots.load(of_release(release)))
    measured = [
        (example, mark)
        for example in dataset.examples
        if (
            mark := by_text.get(
                (example.source, example.context, example.options[example.label or 0])
            )
        )
    ]
    if not measured:
        return []
    credits = {"one": [m.alone for _, m in measured], "all": [m.together for _, m in measured]}
    slices = sliced(dataset.having(example for example, _ in measured), credits)
    who = "Simulated people" if release.project.simulated else "People"
    return [
        Entry(f"{who}, one", slices, "one"),
        Entry(f"{who}, majority of {PEOPLE}", slices, "all"),
    ]
