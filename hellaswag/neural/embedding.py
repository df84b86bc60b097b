"""Frozen sentence embeddings of a pool, for the linear discriminator and the paraphrase screen."""

from collections.abc import Sequence

import numpy as np
from torch.nn import functional

from hellaswag.discriminators.base import Question, by_question
from hellaswag.neural.transformer import for_scoring, pretrained
from hellaswag.progress import Progress, silent
from hellaswag.screening import Prompt
from hellaswag.settings import Encoder
from hellaswag.text import split_sentences

PARAPHRASE = 0.75  # cosine with the true ending, on the scale of all-MiniLM-L6-v2


def embed_pools(
    settings: Encoder, pools: Sequence[tuple[Prompt, Sequence[str]]], progress: Progress = silent
) -> list[tuple[np.ndarray, list[int]]]:
    """For each pool, `Case.vectors` and the positions of the true ending's paraphrases.

    A row is an ending's similarity to the category, the last sentence and the whole context, the
    square of the last, and then its embedding. Likeness to the true ending is never a feature.
    """
    model, encoding = pretrained(settings)
    encoder = for_scoring(model, settings)
    questions = [
        Question("", "", [p.category, split_sentences(p.context)[-1], p.text, p.true_ending, *pool])
        for p, pool in pools
    ]
    flat = encoding.apply(encoder, questions, functional.normalize, progress).numpy()
    results = []
    for vectors in by_question(flat, questions):
        anchors, endings = vectors[:3], vectors[3:]
        similarities = endings @ anchors.T
        paraphrases = np.flatnonzero(endings[1:] @ endings[0] >= PARAPHRASE).tolist()
        results.append((np.hstack([similarities, similarities[:, 2:] ** 2, endings]), paraphrases))
    return results
