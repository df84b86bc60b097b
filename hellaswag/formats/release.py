"""A release's items in HellaSwag's JSONL layout."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hellaswag.screening import Prompt
from hellaswag.splits import SHARES, TEST, VALIDATION

TEST_LABELS = "private/test_labels.jsonl"


@dataclass(frozen=True)
class Entry:
    number: int
    prompt: Prompt
    wrong_endings: tuple[str, ...]
    split: str
    zero_shot: bool
    source_id: str


def data_files(entries: Sequence[Entry]) -> dict[str, bytes]:
    """The three splits and the test labels, by path. The same entries give the same bytes."""
    files = {}
    for split in SHARES:
        rows = _rows([entry for entry in entries if entry.split == split])
        if split == TEST:
            files[TEST_LABELS] = _jsonl([{"ind": r["ind"], "label": r.pop("label")} for r in rows])
        files[f"data/{split}.jsonl"] = _jsonl(rows)
    return files


def _rows(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    # Seeded by the answers themselves: repeatable, yet of no use to a reader without the key.
    key = hashlib.sha256(json.dumps([entry.prompt.true_ending for entry in entries]).encode())
    rng = np.random.default_rng(int.from_bytes(key.digest()))
    positions = rng.permutation(np.resize(rng.permutation(4), len(entries)))
    rows = []
    for entry, position in zip(entries, positions.tolist(), strict=True):
        endings = [entry.wrong_endings[index] for index in rng.permutation(3)]
        endings.insert(position, entry.prompt.true_ending)
        rows.append(
            {
                "ind": entry.number,
                "activity_label": entry.prompt.category,
                "ctx_a": entry.prompt.context,
                "ctx_b": entry.prompt.opening,
                "ctx": f"{entry.prompt.context} {entry.prompt.opening}".strip(),
                "split": "val" if entry.split == VALIDATION else entry.split,
                "split_type": "zeroshot" if entry.zero_shot else "indomain",
                "label": position,
                "endings": endings,
                "source_id": entry.source_id,
            }
        )
    return rows


def _jsonl(rows: Sequence[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
