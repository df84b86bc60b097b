"""Frozen features of a pool, for the linear discriminators and the paraphrase screen."""

from collections.abc import Mapping, Sequence

import numpy as np

from hellaswag.discriminators.base import Question, by_question
from hellaswag.neural.transformer import for_scoring, pretrained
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
        texts = [
            [*(_anchors(prompt) if name == "embeddings" else ()), prompt.true_ending, *pool]
            for prompt, pool in pools
        ]
        encoded = _encode(encoder, texts, portion(progress, index, len(encoders)))
        for (vectors, paraphrases), array in zip(results, encoded, strict=True):
            vectors[name] = array
            if name == "embeddings":
                vectors[name], paraphrases[:] = _meanings(array)
    return results


def _anchors(prompt: Prompt) -> list[str]:
    return [prompt.category, "".join(split_sentences(prompt.context)[-1:]), prompt.text]


def _encode(settings: Encoder, texts: list[list[str]], progress: Progress) -> list[np.ndarray]:
    model, encoding = pretrained(settings)
    questions = [Question("", "", group) for group in texts]
    flat = encoding.apply(for_scoring(model, settings), questions, lambda v: v, progress)
    return by_question(flat.numpy(), questions)


def _meanings(array: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """A row is an ending's similarity to each anchor, the square of the last, and its embedding.

    Likeness to the true ending is never a feature.
    """
    anchors, endings = np.split(array / np.linalg.norm(array, axis=1, keepdims=True), [3])
    similarities = endings @ anchors.T
    paraphrases = np.flatnonzero(endings[1:] @ endings[0] >= PARAPHRASE).tolist()
    return np.hstack([similarities, similarities[:, 2:] ** 2, endings]), paraphrases
