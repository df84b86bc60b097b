"""An item as filtering sees it."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hellaswag.discriminators.base import Question
from hellaswag.screening import Prompt, is_near_copy, key_words
from hellaswag.seeds import derive_rng
from hellaswag.verdicts import SHOWN_WRONG

RESERVES = 12
ALIKE = 0.6  # two wrong endings of one item must share less of their wording than this

_key_words = functools.lru_cache(maxsize=100_000)(key_words)


@dataclass(frozen=True)
class Case:
    """`wrong`, `reserves` and `barred` hold positions in `candidates`."""

    key: int
    source: str
    prompt: Prompt
    candidates: Sequence[str]
    wrong: tuple[int, ...] = ()
    reserves: tuple[int, ...] = ()
    barred: frozenset[int] = frozenset()  # paraphrases, and endings that people rejected
    # By discriminator: the true ending's row, then a row for each candidate.
    vectors: Mapping[str, np.ndarray] = field(default_factory=dict)

    def question(self, positions: Sequence[int], *, with_true: bool = True) -> Question:
        rows = [0] * with_true + [position + 1 for position in positions]
        return Question(
            self.source,
            self.prompt.text,
            [self.candidates[row - 1] if row else self.prompt.true_ending for row in rows],
            {name: array[rows] for name, array in self.vectors.items()},
        )

    def unassigned(self) -> list[int]:
        taken = self.barred.union(self.wrong)
        return [position for position in range(len(self.candidates)) if position not in taken]

    def resembles(self, position: int, others: Iterable[int]) -> bool:
        own = _key_words(self.candidates[position])
        return any(is_near_copy(own, _key_words(self.candidates[o]), ALIKE) for o in others)

    def varied(self, ranked: Iterable[int], count: int, beside: Sequence[int] = ()) -> list[int]:
        """The first `count` of `ranked` that resemble neither each other nor any in `beside`."""
        chosen: list[int] = []
        for position in ranked:
            if len(chosen) == count:
                break
            if not self.resembles(position, [*beside, *chosen]):
                chosen.append(position)
        return chosen


# Streams the cases with these keys, in order, from wherever they are kept.
Load = Callable[[Sequence[int]], Iterator[Case]]


def random_lineup(case: Case, assigned: int, seed: int) -> Case | None:
    """Where filtering starts. None when the pool cannot fill one showing."""
    blank = replace(case, wrong=())
    shuffled = derive_rng(seed, "lineup", case.key).permutation(blank.unassigned()).tolist()
    chosen = blank.varied(shuffled, assigned + RESERVES)
    if len(chosen) < max(assigned, SHOWN_WRONG):
        return None
    return replace(case, wrong=tuple(chosen[:assigned]), reserves=tuple(chosen[assigned:]))
