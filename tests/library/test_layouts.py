"""Other containers, other benchmarks' layouts, and a user's own columns."""

import gzip
import io
import json
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from hellaswag.errors import FormatError
from hellaswag.formats import containers
from hellaswag.formats.reading import Reader
from hellaswag.formats.records import Record

DATA = Path(__file__).parents[3] / "shared" / "data"
ROW = {"source_id": 7, "context": "Café opens,\nat last.", "ending": "He orders."}
EXPECTED = [Record("Café opens, at last.", ("He orders.",), 0, source_id="7")]


@pytest.fixture
def reader(tmp_path):
    def reader(content, name="f", **options):
        text = json.dumps(content) if isinstance(content, dict) else content
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return Reader(tmp_path / name, **options)

    return reader


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(data)
    return data.getvalue()


def parquet_file(rows):
    parquet.write_table(pyarrow.Table.from_pylist(rows), data := io.BytesIO())
    return data.getvalue()


TABLE = [["My study"], [], [None, *ROW], [0, *ROW.values()], []]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_excel_and_parquet_give_what_a_clean_file_gives(reader, pack):
    for content in (workbook(Notes=[["Read me"]], Data=TABLE), parquet_file([ROW])):
        assert list(reader(pack(content))) == EXPECTED


def test_a_workbook_says_which_sheet_was_read_and_which_row_is_bad(reader, monkeypatch):
    content = workbook(One=TABLE, Two=[*TABLE, [1, 8, "No ending."]])
    first = reader(content)
    assert (list(first), first.notes) == (
        EXPECTED,
        ["f: Only the sheet 'One' was read. Name 'Two' with --sheet."],
    )
    for options, message in (
        ({"sheet": "Two"}, "Line 6: 'ending' is empty"),
        ({"sheet": "X"}, "no sheet"),
    ):
        with pytest.raises(FormatError, match=message):
            list(reader(content, **options))
    for damaged in (content[:-40], parquet_file([ROW])[:-9]):
        with pytest.raises(FormatError, match="cannot be read as"):
            list(reader(damaged))
    monkeypatch.setattr(containers, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(FormatError, match="unpacks to over"):
        list(reader(content))


@pytest.mark.parametrize(
    "content",
    [
        {
            "question": {
                "stem": "Why?",
                "choices": [{"text": t, "label": k} for t, k in ("x1", "y2")],
            }
        }
        | {"answerKey": "2"},
        {
            "question": "Why?",
            "choices": {"text": ["x", "y"], "label": ["A", "B"]},
            "answerKey": "B",
        },
        {"question": "Why?", "options": {"A": "x", "B": "y"}, "answer": "B"},
        {"goal": "Why?", "sol1": "x", "sol2": "y", "label": 1},
        "Question,Option A,Option B,Option C,Answer\nWhy?,x,y,,b",
        "question,answer,A,B\nWhy?,y,x,y",
        "ctx,endings,label\nWhy?,\"['x', 'y']\",1",
    ],
)
def test_common_multiple_choice_layouts_are_recognised(reader, content):
    assert list(reader(content)) == [Record("Why?", ("x", "y"), 1)]


def test_mmlu_needs_no_header_and_copa_keeps_its_question(reader):
    assert list(reader('"Add\nthese, now",+,-,1,2,B')) == [
        Record("Add these, now", tuple("+-12"), 1)
    ]
    copa = {"premise": "It fell.", "question": "cause", "choice1": "x", "choice2": "y", "label": 1}
    assert list(reader(copa)) == [Record("It fell. What was the cause of this?", ("x", "y"), 1)]


@pytest.mark.parametrize("skip", [False, True])
def test_labels_that_may_count_from_one_are_never_guessed(reader, skip):
    header = "question,choice1,choice2,choice3,label\n"
    for labels in ("12", "13"):
        content = header + "".join(f"Why?,x,y,z,{label}\n" for label in labels)
        with pytest.raises(FormatError, match="--labels-from 1"):
            list(reader(content, skip_bad_rows=skip))
    assert [record.label for record in reader(content, labels_from=1)] == [0, 2]
    assert [record.label for record in reader(content.replace(",3", ",0"))] == [1, 0]


def test_labels_can_stand_in_a_second_file_of_the_same_length(reader, tmp_path):
    items = reader({"goal": "Why?", "sol1": "x", "sol2": "y"}, "valid.jsonl")
    (tmp_path / "valid-labels.lst").write_text("1\n")
    assert ([record.label for record in items], len(items.notes)) == ([1], 1)
    (tmp_path / "valid-labels.lst").write_text("1\n0\n")
    with pytest.raises(FormatError, match="more labels than rows"):
        list(items)


def test_any_other_file_is_read_through_its_own_columns(reader):
    content = "Title\nScene;More;Left;Right;Key;text;Kind\nHe runs.;Fast.;x;y;B;ignored;Sport"
    mapping = "context=scene+More, endings=Left+Right, label=Key, category=Kind"
    assert list(reader(content, columns=mapping)) == [
        Record("He runs. Fast.", ("x", "y"), 1, "Sport")
    ]
    for mapping, message in (
        ("context=Absent", "columns in 'context=Absent'"),
        ("x=y", "not FIELD"),
    ):
        with pytest.raises(FormatError, match=message):
            list(reader(content, columns=mapping))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("A title\n\nHe runs, fast. He\nstops.\n\n\nShe sits. She reads.\n", "f.txt"),
        ("He runs, fast. He stops.\r\nShe sits. She reads.\r\n\r\n", "f.TXT"),
        (
            {"v_A": {"duration": 1, "sentences": ["He runs, fast", " He stops."]}}
            | {"v_B": {"sentences": ["She sits.", "She reads."]}},
            "train.json",
        ),
        (
            {
                "version": 1,
                "data": [{"text": "He runs, fast. He stops."}, {"text": "She sits. She reads."}],
            },
            "f",
        ),
    ],
)
def test_plain_text_and_activitynets_captions_are_passages(reader, content, name):
    records = list(reader(content, name))
    assert [(r.context, *r.endings) for r in records] == [
        ("He runs, fast.", "He stops."),
        ("She sits.", "She reads."),
    ]
    assert (records[0].source_id == "v_A") == (name == "train.json")


@pytest.mark.skipif(not DATA.is_dir(), reason="the public data is absent")
@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("other-benchmarks/arc_challenge_dev.jsonl", {3, 4, 5}),
        ("other-benchmarks/copa_superglue.jsonl", {2}),
        ("other-benchmarks/mmlu_chemistry.csv", {4}),
        ("other-benchmarks/piqa_valid.jsonl", {2}),
        ("swag/layout_val.csv", {4}),
        ("swag/layout_val_full.csv", {4, 5}),
        ("swag/val_sample.jsonl", {4}),
    ],
)
def test_public_benchmarks_are_read_with_all_their_labels(name, sizes):
    records = list(Reader(DATA / name))
    assert {len(record.endings) for record in records} <= sizes
    assert all(record.label in range(len(record.endings)) for record in records)
