"""The shortcuts that are looked for."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from scipy import sparse

from hellaswag.audit.features import Features, last_word
from hellaswag.datasets import Dataset, Example
from hellaswag.discriminators.features import tokens
from hellaswag.seeds import derive_seed
from hellaswag.text import spaced

View = Callable[[Example], Example]


@dataclass(frozen=True)
class Probe:
    name: str
    reads: str
    matrix: Callable[[Features], sparse.csr_array]
    view: View | None = None  # what a transformer is shown, if it has such a twin
    remedy: str = ""  # the discriminator that filters against it
    one_sided: bool = False
    crosses: bool = False


def _right_only(example: Example) -> Example:
    return replace(example, context="", opening="")


def _left_only(example: Example) -> Example:
    return replace(_right_only(example), options=(example.left,))


def _shuffled(example: Example) -> Example:
    def shuffle(text: str) -> str:
        parts = spaced(text).split()
        return " ".join(random.Random(derive_seed(text)).sample(parts, len(parts)))

    return replace(example, options=tuple(map(shuffle, example.options)))


def _one_word(example: Example) -> Example:
    return replace(example, context="".join(last_word(tokens(example.left))), opening="")


def probes_for(dataset: Dataset) -> list[Probe]:
    """The first reads the ending or the hypothesis alone."""
    pairs = bool(dataset.classes)
    left, right, rights = ("premise", *["hypothesis"] * 2) if pairs else _ITEM
    probes = [
        Probe(f"{rights}-only", f"the {rights} alone", _right, _right_only, "ngrams", True),
        Probe(
            f"{left}-only",
            f"the {left} alone",
            Features.left,
            _left_only if pairs else None,
            one_sided=True,
        ),
        Probe(
            "shuffled-words",
            f"both sides, without the {right}'s word order",
            Features.unordered,
            _shuffled,
            "ngrams",
        ),
        Probe(
            f"shuffled-{rights}-only",
            f"the {rights} alone, without word order",
            lambda features: features.unordered_right,
            lambda example: _right_only(_shuffled(example)),
            "ngrams",
        ),
        Probe(
            f"{right}-plus-one-word",
            f"the {right} and the {left}'s last word",
            Features.one_word,
            _one_word,
            "word-pairs",
            crosses=True,
        ),
        Probe(
            "word-pairs",
            f"pairs of one {left} word and one {right} word",
            Features.crossed,
            remedy="word-pairs",
            crosses=True,
        ),
        Probe("length", "lengths", Features.length, remedy="length"),
        Probe("overlap", f"words shared with the {left}", lambda f: f.overlap, remedy="overlap"),
    ]
    if not pairs:
        probes.append(Probe("position", "the answer's position", Features.position))
        probes.append(Probe("odd-one-out", "how alike the endings are", Features.likeness))
    return probes


_ITEM = ("context", "ending", "endings")


def _right(features: Features) -> sparse.csr_array:
    return features.right
