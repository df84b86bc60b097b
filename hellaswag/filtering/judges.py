"""The check that a run cannot flatter: freshly trained models that took no part in it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hellaswag import stats
from hellaswag.batches import chunks
from hellaswag.discriminators.catalogue import create
from hellaswag.filtering.cases import Case, Load
from hellaswag.progress import Progress, portion, silent
from hellaswag.seeds import derive_rng, derive_seed
from hellaswag.settings import Judge, short_name
from hellaswag.splits import assign_folds
from hellaswag.verdicts import NEEDED_WRONG

FOLDS, LINEAR_FOLDS = 3, 5
MOST_ITEMS = 30_000  # a larger set is judged on a sample of this size


def unfiltered(case: Case, seed: int) -> Case:
    """The same item with wrong endings drawn at random from its pool."""
    order = derive_rng(seed, "unfiltered", case.key).permutation(len(case.candidates))
    return replace(case, wrong=tuple(order[:NEEDED_WRONG].tolist()))


def judge(
    settings: Judge,
    sources: Mapping[int, str],
    load: Load,
    seed: int,
    *,
    filtered: bool = True,
    progress: Progress = silent,
) -> stats.Estimate:
    """Four-way accuracy on held-out sources, against the three wrong endings a release would take.

    The TF-IDF judge is cross-validated. A neural one trains on two folds, and is tested on one.
    """
    from hellaswag.discriminators.tfidf import TfidfJudge  # scikit-learn is slow to import

    keys = sorted(sorted(sources, key=lambda key: derive_seed(seed, key))[:MOST_ITEMS])
    is_linear = settings.discriminator == "tfidf"
    count = LINEAR_FOLDS if is_linear else FOLDS
    folds = assign_folds((sources[key] for key in keys), count, derive_seed(seed, "judges"))
    cases = (case if filtered else unfiltered(case, seed) for case in load(keys))
    questions = [case.question(case.wrong[:NEEDED_WRONG]) for case in cases]
    tested: Sequence[int] = range(count if is_linear else 1)
    credits, groups = [], []
    for fold in tested:
        model = TfidfJudge() if is_linear else create(settings.discriminator, settings.encoder)
        training = [question for question in questions if folds[question.source] != fold]
        model.fit(training, derive_seed(seed, "judge", fold), portion(progress, fold, len(tested)))
        for chunk in chunks(question for question in questions if folds[question.source] == fold):
            credits += [stats.four_way(scores) for scores in model.score(chunk)]
            groups += [question.source for question in chunk]
    return stats.accuracy(credits, groups)


def describe(settings: Judge) -> str:
    if settings.encoder is None:
        return "Word and character n-grams, endings only"
    reads = "endings only" if settings.discriminator == "endings-only" else "with context"
    return f"{short_name(settings.encoder.model)}, {reads}"
