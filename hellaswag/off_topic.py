"""Fluent wrong endings that anyone who reads can rule out, for quizzes and checks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from hellaswag.screening import Prompt
from hellaswag.text import is_finished, normalise_ending, split_sentences, words

_NEAREST = 3  # times as many as are needed, by length


def _breaks_off(prompt: Prompt) -> bool:
    """Whether its endings finish a sentence that has been begun."""
    lower_case = prompt.true_ending[:1].islower()
    return bool(prompt.opening) or (lower_case and not is_finished(prompt.context))


def off_topic_endings(
    prompts: Sequence[Prompt],
    corpus: Sequence[tuple[Prompt, str]],
    answers: Iterable[str],
    count: int,
    rng: np.random.Generator,
) -> Iterator[list[str]]:
    """For each prompt, its true ending and up to `count` of about its length, none used twice.

    `corpus` pairs other items with one wrong ending each. The endings come from the end of their
    contexts, avoiding all `answers`. Only a wrong ending can stand in for part of a sentence.
    """
    secret = {hash(tuple(words(answer))) for answer in answers}
    spread = Counter(word for other, _ in corpus for word in set(words(other.passage)))
    common = {word for word, items in spread.items() if items > max(2, len(corpus) / 20)}
    sentences = [split_sentences(other.context) for other, _ in corpus]
    used: set[int] = set()
    for prompt in prompts:
        topic = set(words(prompt.passage)) - common
        partial, wanted = _breaks_off(prompt), prompt.sentences
        options = []
        for index, (other, wrong) in enumerate(corpus):
            text = wrong if partial else " ".join(sentences[index][-wanted:])
            suits = partial == _breaks_off(other) and (partial or len(sentences[index]) >= wanted)
            related = other.context == prompt.context or "" != other.category == prompt.category
            parts = words(text)
            if suits and not related and index not in used and hash(tuple(parts)) not in secret:
                vague = common.issuperset(parts)  # it might follow anything
                fault = vague + 2 * len(topic.intersection(parts))
                options.append((fault, abs(len(text) - len(prompt.true_ending)), index, text))
        nearest = sorted(options)[: _NEAREST * count]
        nearest = [option for option in nearest if option[0] <= nearest[:count][-1][0]]
        chosen = [nearest[place] for place in rng.permutation(len(nearest))[:count]]
        used.update(index for _, _, index, _ in chosen)
        texts = [prompt.true_ending, *(text for *_, text in chosen)]
        yield list(
            dict.fromkeys(t if partial else normalise_ending(t, prompt.context) for t in texts)
        )
