"""Starting audits, evaluations and transfers, and the jobs that compute them."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from django.db import transaction

from filtering import misses, snapshots
from filtering.models import Audit, Evaluation, Snapshot, Transfer
from hellaswag.datasets import Dataset
from hellaswag.errors import WorkbenchError
from hellaswag.evaluation import evaluating, scores
from hellaswag.evaluation.baselines import Baseline
from hellaswag.evaluation.tables import transfer_table
from hellaswag.formats.predictions import read_predictions
from hellaswag.settings import short_name
from jobs import control
from jobs.models import Queue
from jobs.steps import Commit, Context, Next, Step, job_kind

E = TypeVar("E", Audit, Evaluation, Transfer)


@transaction.atomic
def _start(record: E, kind: str, read: Sequence[Snapshot], seed: int, **params: Any) -> E:
    params["snapshots"] = [snapshot.pk for snapshot in read]
    record.project, record.title = read[0].project, record.title[:700]
    record.job = control.start(kind, record.project.scope, params, seed)
    record.save()
    return record


def start_audit(
    snapshot: Snapshot, test: Snapshot | None = None, *, encoder: str = "", seed: int = 0
) -> Audit:
    title = f"{test}, trained on {snapshot}" if test else str(snapshot)
    audit = Audit(
        title=title + f", with {short_name(encoder)}" * bool(encoder), snapshot=test or snapshot
    )
    kind = "neural-audit" if encoder else "audit"
    return _start(audit, kind, [snapshot, *filter(None, [test])], seed, encoder=encoder)


def start_zero_shot(snapshot: Snapshot, model: str, *, without_context: bool) -> Evaluation:
    evaluation = Evaluation(title=f"{short_name(model)}, zero-shot", snapshot=snapshot)
    return _start(evaluation, "evaluate", [snapshot], 0, model=model, blind=without_context)


def start_training(
    snapshot: Snapshot, baseline: Baseline, train: Snapshot | None = None, *, seed: int = 0
) -> Evaluation:
    title = f"{baseline}, trained on {train}" if train else str(baseline)
    read = [snapshot, *filter(None, [train])]
    evaluation = Evaluation(title=title, snapshot=snapshot)
    return _start(evaluation, "evaluate", read, seed, baseline=asdict(baseline))


def start_transfer(read: Sequence[Snapshot], baseline: Baseline, *, seed: int = 0) -> Transfer:
    if len(read) < 2:
        raise WorkbenchError("Transfer needs two datasets or more.")
    transfer = Transfer(title=f"{baseline}: {', '.join(map(str, read))}")
    return _start(transfer, "transfer", read, seed, baseline=asdict(baseline))


def score_predictions(snapshot: Snapshot, path: Path, model: str, name: str = "") -> Evaluation:
    if snapshot.origin == Snapshot.Origin.PROJECT:
        raise WorkbenchError(
            "Predictions answer a release or a file, whose endings have a fixed order. Choose one "
            "(--version N)."
        )
    dataset = snapshots.load(snapshot)
    answers = read_predictions(path, evaluating.to_predict(dataset), name)
    scored = evaluating.from_predictions(dataset, answers, model)
    with transaction.atomic():
        evaluation = snapshot.evaluations.create(project=snapshot.project, title=model[:700])
        _store(evaluation, scored, scored.to_json())
    return evaluation


def _store(evaluation: Evaluation, scored: scores.Evaluation, result: dict[str, Any]) -> None:
    evaluation.result = result
    evaluation.save(update_fields=["result"])
    misses.store(evaluation, scored)


def _reading(compute: Callable[[Context, list[Dataset]], Callable[[], object]]) -> Step:
    """A job's step, given its datasets. A project's items are frozen in a step before it."""

    def step(context: Context) -> Commit:
        context.announce("Reading the items", 0, 0)
        read = [Snapshot.objects.get(pk=pk) for pk in context.params["snapshots"]]
        files = {s.pk: snapshots.store(snapshots.load(s).to_bytes()) for s in read if not s.file}
        save = None if files else compute(context, [*map(snapshots.load, read)])

        def commit() -> Next:
            for pk, name in files.items():
                Snapshot.objects.filter(pk=pk, file="").update(file=name)
            if save:
                save()
            return Next(done=bool(save))

        return commit

    return step


@job_kind("neural-audit", "Audit with a transformer", Queue.GPU)
@job_kind("audit", "Audit", Queue.CPU)
@_reading
def _audit(context: Context, datasets: list[Dataset]) -> Callable[[], object]:
    from hellaswag.audit.auditing import audit  # scikit-learn is slow to import

    found = audit(
        *datasets, encoder=context.params["encoder"], seed=context.job.seed, report=context.report
    )
    texts = {"hard": found.hard_subset().to_jsonl(), "items": found.to_csv()}
    changes = {
        "result": found.to_json(),
        "files": {name: snapshots.store(text.encode()) for name, text in texts.items()},
        "affected": [example.id for example in found.affected().examples],
    }
    return lambda: Audit.objects.filter(job=context.job).update(**changes)


@job_kind("evaluate", "Evaluate a model", Queue.GPU)
@_reading
def _evaluate(context: Context, datasets: list[Dataset]) -> Callable[[], object]:
    params, evaluation = context.params, Evaluation.objects.get(job=context.job)
    progress, (dataset, *train) = context.announce(evaluation.title, 0, 1), datasets
    if "baseline" in params:
        baseline = Baseline(**params["baseline"])
        scored = evaluating.trained(
            dataset, baseline, *train, seed=context.job.seed, progress=progress
        )
    else:
        scored = evaluating.zero_shot(
            dataset, params["model"], without_context=params["blind"], progress=progress
        )
    result = scored.to_json()
    return lambda: _store(evaluation, scored, result)


@job_kind("transfer", "Train and test across datasets", Queue.GPU)
@_reading
def _transfer(context: Context, datasets: list[Dataset]) -> Callable[[], object]:
    baseline = Baseline(**context.params["baseline"])
    progress = context.announce(f"Training {baseline}", 0, 1)
    matrix = evaluating.transfer(datasets, baseline, seed=context.job.seed, progress=progress)
    result = transfer_table(matrix).to_json()
    return lambda: Transfer.objects.filter(job=context.job).update(result=result)
