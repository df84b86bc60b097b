"""Features of an ending that need no neural model."""

import functools
import math
import re
import zlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from hellaswag.discriminators.base import Question
from hellaswag.text import spaced, split_sentences

HASH_SIZE = 2**18
SURFACE_COLUMNS = 12
MOST_PAIRED = 40
_LOG_LENGTHS, _LENGTH_WIDTH = np.arange(0, 8, 0.1), 0.15
_TOKEN = re.compile(r"\w+|[^\w\s]")
_PRONOUNS = (
    frozenset({"he", "him", "his", "man", "boy", "guy", "male", "himself"}),
    frozenset({"she", "her", "woman", "girl", "lady", "female", "herself"}),
    frozenset({"they", "them", "their", "people", "men", "women", "two", "group"}),
)


def tokens(text: str) -> list[str]:
    """Lower-cased words and punctuation marks."""
    return _TOKEN.findall(spaced(text.lower()))


def bucket(feature: str, size: int = HASH_SIZE) -> int:
    return zlib.crc32(feature.encode()) % size


@functools.lru_cache(maxsize=100_000)
def _character_grams(word: str) -> tuple[int, ...]:
    word = f" {word} "
    grams = (word[i : i + n] for n in (2, 3, 4) for i in range(len(word) - n + 1))
    return tuple(bucket(f"c{gram}") for gram in grams)


@functools.lru_cache(maxsize=200_000)  # so that an ending is tokenised once for all rounds
def _ngrams(text: str) -> tuple[np.ndarray, np.ndarray]:
    parts = tokens(text)
    word = [bucket(f"w{part}") for part in parts]
    word += [bucket(f"b{a} {b}") for a, b in zip(["^", *parts], parts, strict=False)]
    character = [gram for part in parts for gram in _character_grams(part)]
    values = np.empty(len(word) + len(character), np.float32)
    values[: len(word)] = max(1, len(word)) ** -0.5
    values[len(word) :] = max(1, len(character)) ** -0.5
    return np.array(word + character, np.int32), values


def ngram_matrix(questions: Sequence[Question]) -> sparse.csr_array:
    """Hashed word 1-2-grams and character 2-4-grams, a row for each ending."""
    rows = [_ngrams(ending) for question in questions for ending in question.endings]
    offsets = np.cumsum([0] + [len(columns) for columns, _ in rows], dtype=np.int32)
    columns, values = (np.concatenate(part) for part in zip(*rows, strict=True))
    return sparse.csr_array((values, columns, offsets), shape=(len(rows), HASH_SIZE))


@functools.lru_cache(maxsize=200_000)
def _word_buckets(text: str) -> np.ndarray:
    """Of its last distinct words, which bounds the pairs of long texts."""
    distinct = list(dict.fromkeys(reversed(tokens(text))))[:MOST_PAIRED]
    return np.array([bucket(part, 2**31) for part in distinct], np.int64)


def pair_matrix(questions: Sequence[Question]) -> sparse.csr_array:
    """Hashed pairs of a context word and an ending word, a row for each ending."""
    rows = [
        np.add.outer(_word_buckets(question.context) * 40_503, _word_buckets(ending)).ravel()
        for question in questions
        for ending in question.endings
    ]
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    columns = np.concatenate([(row % HASH_SIZE).astype(np.int32) for row in rows])
    values = np.full(len(columns), 0.05, np.float32)
    return sparse.csr_array((values, columns, offsets), shape=(len(rows), HASH_SIZE))


@functools.lru_cache(maxsize=50_000)
def _context_sets(context: str) -> tuple[frozenset[str], frozenset[str], frozenset[object]]:
    parts = tokens(context)
    last = tokens(" ".join(split_sentences(context)[-1:]))
    return _stems(parts), _stems(last), frozenset(pairwise(parts))


def _stems(parts: Sequence[str]) -> frozenset[str]:
    return frozenset(part[:5] for part in parts if len(part) > 2 and part not in ("the", "and"))


@functools.lru_cache(maxsize=200_000)
def _surface(context: str, ending: str) -> np.ndarray:
    whole, last, pairs = _context_sets(context)
    parts = tokens(ending)
    stems, distinct = _stems(parts), set(parts)
    size, content = max(1, len(parts)), max(1, len(stems))
    people = [
        (not group.isdisjoint(distinct), not group.isdisjoint(tokens(context)))
        for group in _PRONOUNS
    ]
    return np.array(
        [
            math.log(size),
            math.log(size) ** 2,
            math.log(size / max(1, len(whole))) ** 2,
            len(ending) / size,
            len(distinct) / size,
            len(stems & whole),
            len(stems & whole) / content,
            len(stems & last) / content,
            stems.isdisjoint(whole),
            sum(pair in pairs for pair in pairwise(parts)) / size,
            sum(here and there for here, there in people),
            sum(here and not there for here, there in people),
        ],
        np.float32,
    )


def surface_matrix(questions: Sequence[Question]) -> np.ndarray:
    """Length, repetition, and overlap with the context, a row for each ending."""
    return np.stack([_surface(q.context, ending) for q in questions for ending in q.endings])


def length_matrix(questions: Sequence[Question]) -> np.ndarray:
    """Overlapping bands of length in letters and in tokens, so that any band can be preferred."""
    lengths = np.log1p([(len(text), len(tokens(text))) for q in questions for text in q.endings])
    distances = (lengths[:, :, None].astype(np.float32) - _LOG_LENGTHS) / _LENGTH_WIDTH
    return np.asarray(np.exp(-(distances**2) / 2).reshape(len(lengths), -1), np.float32)
