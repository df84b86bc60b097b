"""Frozen features of a pool, for the linear discriminators and the paraphrase screen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hellaswag.discriminators.base import Question, by_question
from hellaswag.neural.encoders import for_scoring, pretrained
from hellaswag.progress import Progress, portion, silent
from hellaswag.screening import Prompt
from hellaswag.settings import Encoder
from hellaswag.text import split_sentences

PARAPHRASE = 0.75  # cosine with the true ending, on the scale of all-MiniLM-L6-v2


Pools = Sequence[tuple[Prompt, Sequence[str]]]


def embed_pools(
    encoders: Mapping[str, Encoder], pools: Pools, progress: Progress = silent
) -> list[tuple[dict[str, np.ndarray], list[int]]]:
    """For each pool, `Case.vectors` and the positions of the true ending's paraphrases.

    `encoders` is `Filtering.frozen`.
    """
    results: list[tuple[dict[str, np.ndarray], list[int]]] = [({}, []) for _ in pools]
    for index, (name, encoder) in enumerate(encoders.items()):
        encoded = _encode(name, encoder, pools, portion(progress, index, len(encoders)))
        for (vectors, paraphrases), array in zip(results, encoded, strict=True):
            vectors[name] = array
            if name == "embeddings":
                vectors[name], paraphrases[:] = _meanings(array)
    return results


def _anchors(prompt: Prompt) -> list[str]:
    return [prompt.category, "".join(split_sentences(prompt.context)[-1:]), prompt.text]


def _encode(name: str, settings: Encoder, pools: Pools, progress: Progress) -> list[np.ndarray]:
    crossed = name == "coherence"
    model, encoding = pretrained(replace(settings, fast=False) if crossed else settings)
    questions = [
        Question("", "", [*_anchors(prompt), prompt.true_ending, *pool])
        if name == "embeddings"
        else Question("", prompt.text, [prompt.true_ending, *pool])
        for prompt, pool in pools
    ]
    scorer = for_scoring(model, settings)
    flat = encoding.apply(scorer, questions, lambda vectors: vectors, progress, contexts=crossed)
    return by_question(flat.numpy(), questions)


def _meanings(array: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """A row is an ending's similarity to each anchor, the square of the last, and its embedding.

    Likeness to the true ending is never a feature.
    """
    anchors, endings = np.split(array / np.linalg.norm(array, axis=1, keepdims=True), [3])
    similarities = endings @ anchors.T
    paraphrases = np.flatnonzero(endings[1:] @ endings[0] >= PARAPHRASE).tolist()
    return np.hstack([similarities, similarities[:, 2:] ** 2, endings]), paraphrases
