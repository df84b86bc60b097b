import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hellaswag.errors import WorkbenchError
from hellaswag.formats import archives, release
from hellaswag.formats.release import TEST_LABELS, Entry
from hellaswag.screening import Prompt
from tests.support.properties import seeded


def entries(count, split, true="true"):
    return [
        Entry(n, Prompt(f"Context {n}.", f"{true} {n}"), ("x", "y", "z"), split, False, f"s{n}")
        for n in range(count)
    ]


def data_files(entries):
    rows, labels = release.rows_by_split(entries)
    return release.data_files(rows) | {TEST_LABELS: labels}


def parsed(data):
    return [json.loads(line) for line in data.splitlines()]


@seeded
@given(st.integers(1, 60))
def test_answer_positions_are_balanced_and_point_at_the_true_ending(count):
    rows = parsed(data_files(entries(count, "validation"))["data/validation.jsonl"])
    counts = Counter(row["label"] for row in rows)
    assert max(counts.values()) - min(counts[position] for position in range(4)) <= 1
    assert all(row["endings"][row["label"]] == f"true {row['ind']}" for row in rows)


def test_test_labels_are_apart_and_cannot_be_rederived_without_the_answers():
    files = data_files(entries(40, "test"))
    for row, key in zip(parsed(files["data/test.jsonl"]), parsed(files[TEST_LABELS]), strict=True):
        assert "label" not in row
        assert row["endings"][key["label"]] == f"true {key['ind']}"
    assert files == data_files(entries(40, "test"))
    assert files[TEST_LABELS] != data_files(entries(40, "test", "other"))[TEST_LABELS]


def test_unpacking_replaces_an_earlier_release_but_not_an_edited_file(tmp_path):
    for files in ({"README.md": b"one", "swag/train.csv": b"old"}, {"README.md": b"two"}):
        archives.unpack([archives.pack(archives.with_checksums(files))], tmp_path)
    assert not (tmp_path / "swag/train.csv").exists()
    assert (tmp_path / "README.md").read_text() == "two"
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(WorkbenchError, match="would overwrite"):
        archives.unpack([archives.pack({"README.md": b"three"})], tmp_path)
    assert (tmp_path / "README.md").read_text() == "mine"
