"""The ways to score a model: as it is, after training, across datasets, or from its answers."""

from collections.abc import Sequence

import numpy as np

from hellaswag import relatedness
from hellaswag.datasets import Dataset, with_common_classes
from hellaswag.errors import WorkbenchError
from hellaswag.evaluation.baselines import Baseline, train_and_score
from hellaswag.evaluation.prompts import Request, requests_for
from hellaswag.evaluation.scores import Evaluation
from hellaswag.progress import Progress, portion, silent
from hellaswag.settings import short_name
from hellaswag.splits import TEST

FEWEST_TO_TRAIN = 20
HELD_OUT_FOLDS = 5


def held_out(dataset: Dataset) -> Dataset:
    """What a model is scored on: the labelled examples outside the training split."""
    return dataset.train_and_rest()[1].labelled()


def _left_out(dataset: Dataset) -> list[str]:
    count = len(dataset.train_and_rest()[1]) - len(held_out(dataset))
    return [f"{count:,} examples have no label, and were left out."] if count else []


def zero_shot(
    dataset: Dataset, model: str, *, without_context: bool = False, progress: Progress = silent
) -> Evaluation:
    """`acc` picks the likeliest answer, and `acc_norm` the likeliest for each character."""
    from hellaswag.neural.likelihood import Scorer

    tested, conditions = held_out(dataset), [True, False][: 1 + without_context]
    asked = [requests_for(tested, with_context=condition) for condition in conditions]
    scorer = Scorer(model)

    def score(number: int, requests: list[Request]) -> dict[str, np.ndarray]:
        sums = scorer.log_likelihoods(requests, portion(progress, number, len(asked)))
        if tested.classes:  # by the character, "Neither" would win for being long
            return {"acc": tested.table(sums)}
        letters = np.array([max(1, len(answer)) for _, answers in requests for answer in answers])
        return {"acc": tested.table(sums), "acc_norm": tested.table(sums / letters)}

    tables = [score(number, requests) for number, requests in enumerate(asked)]
    blind = tables[1] if without_context else {}
    return Evaluation(
        f"{short_name(model)}, zero-shot", tested, tables[0], blind, _left_out(dataset)
    )


def trained(
    dataset: Dataset,
    baseline: Baseline,
    train: Dataset | None = None,
    *,
    seed: int = 0,
    progress: Progress = silent,
) -> Evaluation:
    """Trains on `train`, or else on the dataset's own training split or four fifths of it."""
    own, tested = _train_and_test(dataset, seed) if train is None else (train, held_out(dataset))
    if train is not None:
        own = (own.train_and_rest()[0] or own).labelled()
    own, tested = with_common_classes([own, tested])
    (evaluation,) = _train(baseline, own, [tested], seed, progress)
    evaluation.notes.extend(_left_out(dataset))
    return evaluation


def transfer(
    datasets: Sequence[Dataset], baseline: Baseline, *, seed: int = 0, progress: Progress = silent
) -> list[list[Evaluation]]:
    """A row for each training set, and in it an evaluation on each test set."""
    if len(datasets) < 2:
        raise WorkbenchError("Transfer needs two datasets or more.")
    parts = [_train_and_test(dataset, seed) for dataset in with_common_classes(datasets)]
    tests = [test for _, test in parts]
    return [
        _train(baseline, train, tests, seed, portion(progress, number, len(parts)))
        for number, (train, _) in enumerate(parts)
    ]


def _train_and_test(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    if train := dataset.train_and_rest()[0]:
        return train.labelled(), held_out(dataset)
    return relatedness.hold_out(dataset.labelled(), HELD_OUT_FOLDS, seed)


def _train(
    baseline: Baseline, train: Dataset, tests: Sequence[Dataset], seed: int, progress: Progress
) -> list[Evaluation]:
    kept = relatedness.unrelated(train, train.having(e for test in tests for e in test.examples))
    if len(kept) < FEWEST_TO_TRAIN:
        raise WorkbenchError(
            f"Only {len(kept)} examples of {train.name} share no source with the test set, and "
            f"training needs {FEWEST_TO_TRAIN}."
        )
    note = f"Trained on {len(kept):,} examples of {train.name}."
    if related := len(train) - len(kept):
        note += f" Another {related:,} share a source or a text with a test set, and were left out."
    tables = train_and_score(baseline, kept, tests, seed, progress)
    return [
        Evaluation(str(baseline), test, {"acc": table}, notes=[note])
        for test, table in zip(tests, tables, strict=True)
    ]


def to_predict(dataset: Dataset) -> Dataset:
    """What a file of predictions must answer: the test split, if there is one."""
    test = dataset.having(example for example in dataset.examples if example.split == TEST)
    return test or dataset.train_and_rest()[1]


def from_predictions(dataset: Dataset, answers: Sequence[int], model: str) -> Evaluation:
    """`answers` has one for each example of `to_predict(dataset)`."""
    asked = to_predict(dataset)
    tested = asked.labelled()
    known = [a for a, e in zip(answers, asked.examples, strict=True) if e.label is not None]
    return Evaluation(model, tested, {"acc": np.eye(tested.sizes.max())[known]})
