"""Scoring models on a file, which needs no database, or on a project or its release."""

import json
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hellaswag.datasets import Dataset, with_test
from hellaswag.errors import WorkbenchError
from hellaswag.evaluation import evaluating
from hellaswag.evaluation.baselines import Baseline
from hellaswag.evaluation.tables import FORMATS, Table, transfer_table
from hellaswag.formats.predictions import read_predictions
from hellaswag.stats import Estimate
from hellaswag_site.commands.datasets import check_outputs, dataset_at, snapshot_of, subject, write
from hellaswag_site.commands.output import ProgressLine, result

Found = tuple[dict[str, Any], Iterable[dict[str, Any]]]  # the result, and the misses


def _baseline(arguments: Namespace) -> Baseline:
    vectors = str(arguments.vectors.resolve()) if arguments.vectors else ""
    model = arguments.model or ""
    return Baseline(arguments.baseline, model, vectors, arguments.without, arguments.epochs)


def evaluate(arguments: Namespace) -> None:
    if not (arguments.model or arguments.baseline or arguments.predictions):
        raise WorkbenchError("Say what to score: --model, --baseline or --predictions.")
    trains = arguments.train or arguments.vectors or arguments.without or arguments.epochs
    if (trains and not arguments.baseline) or (arguments.baseline and arguments.predictions):
        raise WorkbenchError(
            "--train, --vectors, --without and --epochs need --baseline, and no --predictions."
        )
    if arguments.without_context and (arguments.baseline or arguments.predictions):
        raise WorkbenchError("--without-context is for a zero-shot model. Audit the rest.")
    check_outputs(arguments, "misses")
    found, misses = (_of_project if arguments.project else _of_file)(arguments)
    if arguments.misses:
        write(arguments.misses, "".join(json.dumps(m, ensure_ascii=False) + "\n" for m in misses))
    result(arguments, found, _describe(found))


def _of_file(arguments: Namespace) -> Found:
    dataset, train = subject(arguments), arguments.train and dataset_at(arguments.train, arguments)
    with ProgressLine() as line:
        if path := arguments.predictions:
            answers = read_predictions(path, evaluating.to_predict(dataset))
            scored = evaluating.from_predictions(dataset, answers, arguments.model or path.name)
        elif arguments.baseline:
            progress = line.step(f"Training {(baseline := _baseline(arguments))}")
            scored = evaluating.trained(
                dataset, baseline, train, seed=arguments.seed, progress=progress
            )
        else:
            scored = evaluating.zero_shot(
                dataset,
                arguments.model,
                without_context=arguments.without_context,
                progress=line.step("Scoring the answers"),
            )
    return scored.to_json(), (content for _, content in scored.misses())


def _of_project(arguments: Namespace) -> Found:
    from filtering import examining, snapshots
    from hellaswag_site.commands.following import see_examined

    snapshot = snapshot_of(arguments)
    if path := arguments.predictions:
        record = examining.score_predictions(snapshot, path, arguments.model or path.name)
    elif arguments.baseline:
        baseline, train = _baseline(arguments), None
        if arguments.train:
            train = snapshots.of_file(snapshot.project, dataset_at(arguments.train, arguments))
        record = examining.start_training(snapshot, baseline, train, seed=arguments.seed)
    else:
        blind = arguments.without_context
        record = examining.start_zero_shot(snapshot, arguments.model, without_context=blind)
    return see_examined(record), record.misses.order_by("pk").values_list("content", flat=True)


def _describe(found: dict[str, Any]) -> str:
    measures = [measure for measure in ("acc", "acc_norm") if measure in found]
    rows = [("", *measures), ("all", *(str(Estimate(**found["intervals"][m])) for m in measures))]
    if len(found["slices"]) > 1:
        rows += [
            (f"{row['slice']} {row['split']}", *(str(Estimate(**row[m])) for m in measures))
            for row in found["slices"]
        ]
    if blind := found["without_context"]:
        for key, name in (("accuracy", "without context"), ("same_answer", "answers that survive")):
            rows.append((name, *(str(Estimate(**blind[m][key])) for m in measures)))
    width = max(len(row[0]) for row in rows)
    lines = [f"  {name:{width}}  " + "  ".join(f"{c:23}" for c in cells) for name, *cells in rows]
    title = "{model} on {items:,} examples of {dataset}. The baseline is {baseline:.1%}."
    return "\n".join([title.format_map(found), *found["notes"], "", *map(str.rstrip, lines)])


def transfer(arguments: Namespace) -> None:
    def read(given: str) -> Dataset:
        train, _, test = ("", "", given) if Path(given).exists() else given.rpartition(",")
        dataset = dataset_at(Path(test), arguments)
        return with_test(dataset_at(Path(train), arguments), dataset) if train else dataset

    baseline, datasets = _baseline(arguments), [*map(read, arguments.files)]
    with ProgressLine() as line:
        progress = line.step(f"Training {baseline}")
        matrix = evaluating.transfer(datasets, baseline, seed=arguments.seed, progress=progress)
    _print(transfer_table(matrix), arguments)


def results(arguments: Namespace) -> None:
    from corpus.projects import get_project
    from workflow.releases import get_release
    from workflow.results import results_of

    release = get_release(get_project(arguments.project), arguments.version)
    if not (table := results_of(release)).rows:
        raise WorkbenchError(
            f"Nothing has been scored on {release}. Run `hellaswag evaluate` with "
            f"--project {release.project.slug} --version {release.version}."
        )
    _print(table, arguments)


def _print(table: Table, arguments: Namespace) -> None:
    result(arguments, table.to_json(), FORMATS[arguments.format](table).rstrip("\n"))
