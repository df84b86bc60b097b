"""Audits and evaluations on planted artifacts, on noise, and on SNLI, SciTail and HellaSwag."""

import functools
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from benchmarks import planting
from benchmarks.common import Result, note, parser, report
from benchmarks.harness import against_the_harness
from hellaswag import relatedness, stats
from hellaswag.audit.auditing import audit
from hellaswag.audit.results import Audit, Outcome
from hellaswag.datasets import Dataset
from hellaswag.evaluation.baselines import ABLATIONS, Baseline
from hellaswag.evaluation.evaluating import trained
from hellaswag.formats.datasets import read_dataset

SNLI, SNLI_TEST = "snli/train_sample.jsonl.gz", "snli/test.jsonl.gz"
HELLASWAG = "hellaswag/val_activitynet.jsonl"
SHUFFLES, DEISTE_EPOCHS = 50, 3


@functools.cache
def read(path: Path, limit: int | None = None) -> Dataset:
    return read_dataset(path, name=f"{path.parent.name}/{path.name}", limit=limit).labelled()


def scitail(data: Path) -> Dataset:
    development, test = (read(data / "scitail" / f"{name}.tsv") for name in ("dev", "test"))
    return test.having([*development.examples, *test.examples])


def probe(found: Audit, name: str) -> Outcome:
    return next(outcome for outcome in found.probes if outcome.name == name)


def planted(data: Path) -> Iterator[Result]:
    shuffled = planting.shuffled_labels(read(data / SNLI, 5000), 0)
    for title, dataset, name, words in (
        ("Label as premise", planting.label_as_premise(shuffled), "premise-only", shuffled.classes),
        ("Split code", planting.split_code(shuffled, 0), "word-pairs", planting.RIGHT_CODES),
    ):
        found = audit(dataset)
        hit, blind = probe(found, name), probe(found, "hypothesis-only")
        verdict = " ".join(found.verdict())
        note(verdict)
        is_named = name in verdict and any(repr(word) in verdict for word in words)
        yield Result(
            title,
            f"{name} {hit.accuracy}, named: {is_named}; hypothesis-only {blind.accuracy}",
            "95%, named; at chance",
            hit.accuracy.value >= 0.95 and is_named and not blind.flagged,
        )


def noise(data: Path) -> Iterator[Result]:
    sets = read(data / SNLI, 2000), read(data / "scitail/test.tsv"), read(data / HELLASWAG, 500)
    raised = sum(
        audit(planting.shuffled_labels(sets[seed % 3], seed), seed=seed).flagged
        for seed in range(SHUFFLES)
    )
    yield Result("Flags on shuffled labels", f"{raised} of {SHUFFLES}", "at most 1", raised <= 1)


def real(data: Path) -> Iterator[Result]:
    snli = audit(read(data / SNLI), read(data / SNLI_TEST))
    for title, found, name in (
        ("SNLI", snli, "hypothesis-only"),
        ("SciTail", audit(scitail(data)), "premise-only"),
        ("HellaSwag", audit(read(data / HELLASWAG)), "endings-only"),
    ):
        for p in found.probes:
            note(f"{title}: {p.name} {p.accuracy}, z {p.z:.1f} {p.direction} {p.hard_solved or ''}")
        hit = probe(found, name)
        figures = f"{hit.accuracy} against {hit.baseline:.1%}"
        yield Result(f"{title}, {name}", figures, "flagged", hit.direction == "above")
    hard = audit(read(data / SNLI), read(data / "snli/test_hard.jsonl.gz"))
    blind, one_word = (probe(hard, f"hypothesis-{name}") for name in ("only", "plus-one-word"))
    ours = probe(snli, one_word.name).hard_solved
    yield Result(
        "Hypothesis and one word, on SNLI's hard subset",
        f"{one_word.accuracy}; hypothesis-only {blind.accuracy}; on our own hard subset {ours}",
        "reported",
        ours is not None,
    )


def scaling(data: Path) -> Iterator[Result]:
    seconds = []
    for dataset in (read(data / SNLI, 5000), read(data / SNLI)):
        started = time.process_time()
        audit(dataset)
        seconds.append(time.process_time() - started)
    small, large = seconds
    figures = f"{large:.1f} against {small:.1f}: {large / small:.1f}x"
    yield Result(
        "CPU seconds, 20,000 pairs against 5,000", figures, "at most 5x", large <= 5 * small
    )


def deiste(data: Path) -> Iterator[Result]:
    train, test = read(data / SNLI), read(data / SNLI_TEST)
    blind, groups = probe(audit(train, test), "hypothesis-only").accuracy, relatedness.group(test)
    whole: list[float] = []
    for without in ((), *((part,) for part in ABLATIONS)):
        found = trained(test, Baseline("deiste", without=without, epochs=DEISTE_EPOCHS), train)
        credits, accuracy = test.credits(found.tables["acc"]).tolist(), found.accuracy()
        whole = whole or credits
        change = stats.paired_difference(credits, whole, groups.tolist())
        figures = f"{accuracy}; " + (f"a change of {change}" if without else f"hypothesis {blind}")
        note(f"{found.model}: {figures}")
        if not without:
            yield Result(
                found.model, figures, "5 points more", accuracy.value >= blind.value + 0.05
            )


PARTS: dict[str, Callable[[Path], Iterable[Result]]] = {
    "planted": planted,
    "noise": noise,
    "real": real,
    "scaling": scaling,
    "harness": against_the_harness,
    "deiste": deiste,
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = options.parse_args()
    report([row for name in arguments.only for row in PARTS[name](arguments.data)], arguments.check)


if __name__ == "__main__":
    main()
