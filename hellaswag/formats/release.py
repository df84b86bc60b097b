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
TEST_VOTES = "private/test_votes.csv"
Rows = dict[str, list[dict[str, Any]]]  # by split


@dataclass(frozen=True)
class Entry:
    number: int
    prompt: Prompt
    wrong_endings: tuple[str, ...]
    split: str
    zero_shot: bool
    source_id: str


def labelled_by_split(entries: Sequence[Entry]) -> Rows:
    return {split: _rows([entry for entry in entries if entry.split == split]) for split in SHARES}


def rows_by_split(entries: Sequence[Entry]) -> tuple[Rows, bytes]:
    """The public rows, and the file of test labels. The same entries give the same of both."""
    rows = labelled_by_split(entries)
    return rows, jsonl([{"ind": row["ind"], "label": row.pop("label")} for row in rows[TEST]])


def data_files(rows: Rows) -> dict[str, bytes]:
    return {f"data/{split}.jsonl": jsonl(rows[split]) for split in rows}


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


def jsonl(rows: Sequence[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
