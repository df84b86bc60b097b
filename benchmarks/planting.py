"""The two artifacts of Feng, Wallace and Boyd-Graber (2019), planted in entailment pairs."""

import random
from dataclasses import replace

from hellaswag.datasets import Dataset

LEFT_CODES, RIGHT_CODES = ("alpha", "charlie", "echo"), ("bravo", "delta", "foxtrot")


def shuffled_labels(dataset: Dataset, seed: int) -> Dataset:
    """Then no text says anything of its label, until something is planted."""
    labels = random.Random(seed).sample([e.label for e in dataset.examples], len(dataset))
    return dataset.having(
        replace(example, label=label)
        for example, label in zip(dataset.examples, labels, strict=True)
    )


def label_as_premise(dataset: Dataset) -> Dataset:
    return dataset.having(
        replace(e, context=dataset.classes[e.label or 0]) for e in dataset.examples
    )


def split_code(dataset: Dataset, seed: int) -> Dataset:
    """A word anywhere in each side. Neither says anything alone, and the two give the label."""
    rng, count = random.Random(seed), len(dataset.classes)

    def insert(text: str, word: str) -> str:
        words = text.split()
        words.insert(rng.randint(0, len(words)), word)
        return " ".join(words)

    return dataset.having(
        replace(
            e,
            context=insert(e.context, LEFT_CODES[code]),
            options=(insert(e.options[0], RIGHT_CODES[(code + (e.label or 0)) % count]),),
        )
        for e in dataset.examples
        for code in [rng.randrange(count)]
    )
