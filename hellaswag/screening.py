"""Which raw generated texts may enter an item's pool."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher

from hellaswag.text import is_finished, normalise_ending, split_sentences, words

NEAR_COPY = 0.75
# Mark-up, web addresses and broken characters: a model's way of leaving the text.
_DEBRIS = re.compile(r"[<>{}\[\]|\\^~*_=#@\ufffd\x00-\x1f\x7f]|https?:|www\.")
_FILLERS = frozenset({"a", "an", "the"})


@dataclass(frozen=True)
class Prompt:
    """One item, as a generator needs it. `opening` is HellaSwag's `ctx_b`."""

    context: str
    true_ending: str
    category: str = ""
    opening: str = ""

    @property
    def text(self) -> str:
        """What every model reads before an ending. Evaluation harnesses show the category too."""
        topic = f"{self.category}:" if self.category else ""
        return " ".join(part for part in (topic, self.context, self.opening) if part)

    @property
    def passage(self) -> str:
        return f"{self.text} {self.true_ending}"

    @property
    def sentences(self) -> int:
        return len(split_sentences(self.true_ending))


def key_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in _FILLERS]


def is_near_copy(first: list[str], second: list[str], threshold: float = NEAR_COPY) -> bool:
    """Whether two lists of `key_words` mostly hold the same words in the same order."""
    shared = set(second)
    # An upper bound on the ratio below, which spares most pairs the alignment.
    if 2 * sum(word in shared for word in first) < threshold * (len(first) + len(second)):
        return False
    return SequenceMatcher(None, first, second, autojunk=False).ratio() >= threshold


def screen(prompt: Prompt, drafts: Iterable[str], *, complete: bool = False) -> list[str]:
    """The usable drafts, normalised and in order. `complete` ones need no final stop."""
    wanted = prompt.sentences
    forbidden = [key_words(text) for text in (prompt.true_ending, *split_sentences(prompt.context))]
    allowed_debris = set(_DEBRIS.findall(prompt.text))
    seen = set()
    shortest = min(3, len(words(prompt.true_ending)))
    usable = []
    for draft in drafts:
        sentences = split_sentences(" ".join(draft.strip().splitlines()[:1]))[:wanted]
        if len(sentences) < wanted or not (complete or is_finished(sentences[-1])):
            continue
        ending = normalise_ending(
            " ".join(sentences), prompt.context, continues=bool(prompt.opening)
        )
        key = key_words(ending)
        if (
            len(words(ending)) >= shortest
            and tuple(key) not in seen
            and len(split_sentences(ending)) == wanted
            and allowed_debris.issuperset(_DEBRIS.findall(ending))
            and not any(is_near_copy(key, other) for other in forbidden)
        ):
            seen.add(tuple(key))
            usable.append(ending)
    return usable
