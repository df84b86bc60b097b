"""Synthetic datasets whose labels are noise, until something is planted."""

import random
from dataclasses import replace

from hellaswag.datasets import Dataset, Example
from tests.support.texts import TELL, sentence

CLASSES = ("contradiction", "entailment", "neutral")


def pairs(count, seed=0, classes=CLASSES, weights=None):
    rng = random.Random(seed)
    labels = rng.choices(range(len(classes)), weights, k=count)
    examples = [Example(str(n), sentence(rng), (sentence(rng),), k) for n, k in enumerate(labels)]
    return Dataset(f"pairs-{seed}", examples, classes)


def items(count, seed=0, **fields):
    rng = random.Random(seed)
    examples = [
        Example(str(n), sentence(rng), tuple(sentence(rng) for _ in "abcd"), rng.randrange(4))
        for n in range(count)
    ]
    return Dataset(f"items-{seed}", [replace(example, **fields) for example in examples])


def with_true(dataset, change):
    """`change` takes an example and its true ending, and gives a new one."""
    return dataset.having(
        replace(
            e, options=tuple(change(e, o) if n == e.label else o for n, o in enumerate(e.options))
        )
        for e in dataset.examples
    )


def with_tell(dataset):
    """A word in the true ending or, for pairs, in the hypotheses of the first class."""
    return with_true(dataset, lambda _, text: f"{TELL} {text.partition(' ')[2]}")


def saved(dataset, folder):
    path = folder / f"{dataset.name}.jsonl"
    path.write_text(dataset.to_jsonl())
    return path
