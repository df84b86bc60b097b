"""Running an audit."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from hellaswag import relatedness, stats
from hellaswag.audit import flags
from hellaswag.audit.aflite import predictability
from hellaswag.audit.cues import find_cues
from hellaswag.audit.features import Features
from hellaswag.audit.leakage import find_leakage
from hellaswag.audit.linear import Learner
from hellaswag.audit.probes import Probe, probes_for
from hellaswag.audit.results import Audit, Outcome
from hellaswag.datasets import Dataset, with_test
from hellaswag.errors import WorkbenchError
from hellaswag.evaluation.baselines import Baseline, train_and_score
from hellaswag.progress import Commentary, Progress, quietly
from hellaswag.seeds import derive_seed
from hellaswag.splits import TEST

FOLDS, NEURAL_FOLDS = 5, 3
FEWEST_ITEMS, FEWEST_SOURCES, LOOSE_BELOW = 40, 10, 1000
FEW_SOURCES = 50
NOT_TESTED = -1


@dataclass(frozen=True)
class _Plan:
    """An example is tested by a probe that learned from the trainable ones of the other folds."""

    dataset: Dataset
    groups: np.ndarray
    folds: np.ndarray
    trainable: np.ndarray
    method: str

    @property
    def tested(self) -> np.ndarray:
        return np.flatnonzero(self.folds != NOT_TESTED)


@dataclass(frozen=True)
class _Trial:
    probe: Probe
    model: str
    plan: _Plan
    table: np.ndarray  # its rows mean something only where the plan tests

    def credits(self) -> np.ndarray:
        credits = self.plan.dataset.credits(self.table)
        return np.where(self.plan.folds == NOT_TESTED, np.nan, credits)


def audit(
    dataset: Dataset,
    test: Dataset | None = None,
    *,
    encoder: str = "",
    seed: int = 0,
    report: Commentary = quietly,
) -> Audit:
    """Cross-validates by source, or trains on `dataset` and scores `test`.

    `encoder` names a model to fine-tune on each partial input, beside the linear probes.
    """
    report(0, "Finding related examples")
    for part in filter(None, (dataset, test)):
        part.labelled()  # raises for a file with no labels
    whole = with_test(dataset, test) if test else dataset
    plan, notes = _plan(whole, bool(test), seed)
    probes = probes_for(whole)
    twins = [probe for probe in probes if encoder and probe.view]
    steps = len(probes) + 4 + 30 * len(twins)

    def step(start: int, size: int, message: str) -> Progress:
        report(start / steps, message)
        return lambda share: report((start + share * size) / steps, message)

    # First, so that a model which cannot be loaded is found at once.
    trials = [
        _neural(probe, plan, encoder, seed, step(30 * n, 30, f"Fine-tuning: {probe.name}"))
        for n, probe in enumerate(twins)
    ]
    done, features = 30 * len(twins), Features(plan.dataset)
    with threadpool_limits(1, "blas"):
        trials[:0] = [
            _linear(probe, plan, features, step(done + n, 1, f"Probing: {probe.name}"))
            for n, probe in enumerate(probes)
        ]
        progress = step(steps - 4, 3, "Measuring each item's predictability")
        predictable = predictability(features, plan.groups, plan.trainable, seed, progress)
    step(steps - 1, 1, "Ranking giveaway words")
    outcomes, hard, exploited = _conclude(trials)
    return Audit(
        f"{test.name}, with probes trained on {dataset.name}" if test else dataset.name,
        plan.dataset.take(plan.tested),
        plan.method,
        outcomes,
        find_cues(features, plan.groups),
        find_leakage(whole),
        notes,
        *(array[plan.tested] for array in (hard, exploited, predictable)),
    )


def _plan(whole: Dataset, has_test: bool, seed: int) -> tuple[_Plan, list[str]]:
    dataset, notes = whole.labelled(), []
    if unlabelled := len(whole) - len(dataset):
        notes.append(f"{unlabelled:,} examples have no label, and were left out.")
    groups = relatedness.group(dataset)
    folds, trainable = relatedness.fold_of_each(groups, FOLDS, seed), np.ones(len(dataset), bool)
    method = f"cross-validated in {FOLDS} folds over {groups.max() + 1:,} sources"
    if has_test:
        is_test = np.array([example.split == TEST for example in dataset.examples])
        folds, trainable = np.where(is_test, 0, NOT_TESTED), ~np.isin(groups, groups[is_test])
        method = f"trained on {trainable.sum():,} examples from other sources"
        if related := int((~trainable & ~is_test).sum()):
            notes.append(
                f"{related:,} training examples share a source or a text with the test set, and "
                "no probe learned from them."
            )
    plan = _Plan(dataset, groups, folds, trainable, method)
    for rows, purpose in ((plan.tested, "test on"), (np.flatnonzero(trainable), "train on")):
        if len(rows) < FEWEST_ITEMS or len(set(groups[rows])) < FEWEST_SOURCES:
            raise WorkbenchError(
                f"There is too little to {purpose}: {len(rows)} examples from "
                f"{len(set(groups[rows]))} source(s). Probes train on some sources and are scored "
                f"on others, so an audit needs {FEWEST_ITEMS} from {FEWEST_SOURCES} sources."
            )
    if (least := min(len(plan.tested), trainable.sum())) < LOOSE_BELOW:
        notes.append(f"With {least} examples, only a strong shortcut can be found.")
    elif (sources := len(set(groups[plan.tested]))) < FEW_SOURCES:
        notes.append(
            f"With {sources} sources, only a shortcut that most of them share can be found."
        )
    return plan, notes


def _cross_validate(
    plan: _Plan, score: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """`score` takes the examples to train on and those to score, as masks."""
    table = plan.dataset.table(np.zeros(plan.dataset.sizes.sum()))
    for fold in np.unique(plan.folds[plan.tested]):
        held = plan.folds == fold
        scores = score(plan.trainable & ~held, held)
        table[held, : scores.shape[1]] = scores
    return table


def _linear(probe: Probe, plan: _Plan, features: Features, progress: Progress) -> _Trial:
    learner = Learner(features, probe.matrix(features))
    table = _cross_validate(plan, lambda training, held: learner.table(training)[held])
    progress(1)
    return _Trial(probe, "", plan, table)


def _neural(probe: Probe, plan: _Plan, encoder: str, seed: int, progress: Progress) -> _Trial:
    """Trained once, and tested on a third of the sources."""
    assert probe.view is not None
    viewed = plan.dataset.having(map(probe.view, plan.dataset.examples))
    if plan.trainable.all():
        held = relatedness.fold_of_each(plan.groups, NEURAL_FOLDS, seed) == 0
        plan = replace(plan, folds=np.where(held, 0, NOT_TESTED))

    def score(*masks: np.ndarray) -> np.ndarray:
        train, test = (viewed.take(np.flatnonzero(mask)) for mask in masks)
        baseline = Baseline("encoder", encoder)
        return train_and_score(baseline, train, [test], derive_seed(seed, probe.name), progress)[0]

    return _Trial(probe, encoder, plan, _cross_validate(plan, score))


def _conclude(trials: list[_Trial]) -> tuple[list[Outcome], np.ndarray, np.ndarray]:
    """The outcomes, the hard examples, and those that a shortcut solves."""
    outcomes = [_outcome(trial, len(trials)) for trial in trials]
    above = [t for t, outcome in zip(trials, outcomes, strict=True) if outcome.direction == "above"]
    # A probe that has learned nothing is right by luck, which makes no example easy.
    partial = [t for t in above if t.probe.one_sided and not t.model] or trials[:1]
    hard = np.all([trial.credits() < 1 for trial in partial], 0)
    exploited = np.any([np.zeros_like(hard), *(trial.credits() == 1 for trial in above)], 0)
    for place, trial in enumerate(trials):
        rows = np.flatnonzero(hard & (trial.plan.folds != NOT_TESTED))
        if trial.probe.crosses and len(rows) and outcomes[place].direction == "above":
            outcomes[place] = replace(outcomes[place], hard_solved=_accuracy(trial, rows))
    return outcomes, hard, exploited


def _accuracy(trial: _Trial, rows: np.ndarray) -> stats.Estimate:
    return stats.accuracy(trial.credits()[rows].tolist(), trial.plan.groups[rows].tolist())


def _outcome(trial: _Trial, tests: int) -> Outcome:
    plan, probe, rows = trial.plan, trial.probe, trial.plan.tested
    tested, accuracy = plan.dataset.take(rows), _accuracy(trial, rows)
    chance, z = flags.association(tested, trial.table[rows], plan.groups[rows], plan.folds[rows])
    name, remedy = probe.name, probe.remedy
    if trial.model:
        name = f"{name} (fine-tuned)"
        remedy = "endings-only" if probe.name.endswith("-only") else "transformer"
    direction = flags.direction(accuracy, tested.baseline, chance, z, tests)
    return Outcome(name, probe.reads, trial.model, accuracy, tested.baseline, z, direction, remedy)
