import gzip
import json
import re
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hellaswag
from hellaswag.errors import FormatError
from hellaswag.formats.reading import Reader
from hellaswag.formats.records import Record, cut_passage
from hellaswag.text import split_sentences
from tests.support import texts
from tests.support.properties import seeded

CLEAN = 'source_id,category,context,ending\n7,Café,"He waits, then sits.",He orders.\n'
EXPECTED = [Record("He waits, then sits.", ("He orders.",), 0, "Café", "7")]
OBJECT = {
    "source_id": 7,
    "category": "Café",
    "context": "He waits, then sits.",
    "ending": "He orders.",
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "items.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(Reader(path, **options))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Text\n\n" + CLEAN + ",,,\n\n",
        "sep=;\n;Source ID;CATEGORY; Context ;Ending\n"
        '0;7;Café;"He waits,\nthen sits.";He orders.\n',
        "ending\tcontext\tcategory\tsource_id\nHe orders.\tHe waits, then sits.\tCafé\t7",
        json.dumps(OBJECT) + "\n\n",
        json.dumps(OBJECT, indent=2),
        json.dumps([OBJECT], indent=2),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "The file is empty"),
        ("context,ending\n", "holds no items"),
        ("question,answer\na,b\n", "needs the columns 'context' and 'ending'"),
        ("context,ending,ending\na,b,c\n", "names the column 'ending' twice"),
        ("context,ending\na,b\nc,\n", "Line 3: 'ending' is empty"),
        (
            "context,ending\nHe waits, then sits.,He orders.\n",
            "Line 2: 3 cells under a header of 2",
        ),
        ('context,ending\n"a,b\nc,d\n', "Line 2: a quotation mark"),
        ("context,ending\na," + "b" * 10_001, "the limit is 10,000"),
        ("context,ending\na," + "b" * 200_000, "Line 2: a cell is over"),
        ('{"context": "a", "ending": "b"}\n{"context": ', "Line 2: invalid JSON"),
        ('{"context": "a", "ending": ["b"]}', "'ending' must be text"),
        ('{"context": "a", "ending": "\\ud800"}', "not valid text"),
        ('{"context": "a", "endings": ["b", "c"], "label": 2}', "must count from 0 to 1"),
        ('{"text": "Only one sentence."}', "a passage needs two or more"),
        ('[{"context": "a", "ending": "b"}', "never closed"),
        ('{"a": ' + "[" * 100_000, "nested over 64 deep"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        ("context,ending\nОн ждёт.,Он садится.\n".encode("cp1251"), "Line 2 is not UTF-8"),
        (b"PK\x03\x04", "cannot be read as an Excel file"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(FormatError, match=f"^items.csv: .*{re.escape(message)}"):
        read(content)


def test_a_named_encoding_is_used(read):
    content = "context,ending\nОн ждёт.,Он садится.\n".encode("cp1251")
    assert read(content, encoding="cp1251")[0].context == "Он ждёт."


def test_skipped_rows_and_a_guessed_encoding_are_reported(tmp_path):
    (tmp_path / "f").write_bytes((CLEAN + "8,Tea,,He pays.\n").encode("cp1252"))
    reader = Reader(tmp_path / "f", skip_bad_rows=True)
    assert list(reader) == EXPECTED
    assert reader.skipped == ["Line 3: 'context' is empty."]
    assert "Windows-1252" in reader.notes[0]


def test_skipping_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("hellaswag.formats.reading.MOST_SKIPPED", 2)
    (tmp_path / "f").write_text(CLEAN + "8,Tea,,He pays.\n" * 3)
    with pytest.raises(FormatError, match=r"f: Over 2 rows are bad.* Line 3: 'context' is empty"):
        list(Reader(tmp_path / "f", skip_bad_rows=True))


def test_hellaswags_layout_keeps_the_endings_opening_apart(read):
    row = {
        "ctx_a": "He runs.",
        "ctx_b": "he",
        "ctx": "He runs. he",
        "endings": ["a", "b"],
        "label": "1",
    }
    (record,) = read(json.dumps(row))
    assert (record.context, record.opening, record.label) == ("He runs.", "he", 1)
    assert record.to_json()["context"] == "He runs. he"
    assert read(json.dumps(row | {"label": ""}))[0].label is None
    assert read(json.dumps(row | {"ctx_a": "."}))[0].to_json()["context"] == ". he"
    assert read(json.dumps(row), true_endings_only=True)[0].endings == ("b",)


def test_the_original_filtering_layout_brings_its_candidates(read):
    (record,) = read(json.dumps({"ctx": "He runs.", "gt_detok": "He stops.", "gens": ["x y", "z"]}))
    assert (record.endings, record.candidates) == (("He stops.",), ("x y", "z"))


@seeded
@given(st.integers(2, 20), st.integers(1, 3))
def test_pieces_of_a_passage_follow_each_other_and_never_overlap(length, wanted):
    text = " ".join(f"Step {number} happens." for number in range(length))
    pairs = list(cut_passage(text, wanted))
    used = " ".join(f"{context} {ending}" for context, ending in pairs)
    assert text.startswith(used)
    assert length - len(split_sentences(used)) <= wanted
    assert {len(split_sentences(ending)) for _, ending in pairs} == {min(wanted, length - 1)}


def test_a_limit_samples_across_sources_repeatably(tmp_path):
    path = texts.write_csv(tmp_path / "f.csv", texts.rows(100, per_source=5))
    sample = list(Reader(path, limit=30))
    assert sorted(Counter(record.source for record in sample).values()) == [1] * 10 + [2] * 10
    assert sample == list(Reader(path, limit=30)) != list(Reader(path, limit=30, seed=1))


@seeded
@given(
    st.lists(
        st.sampled_from(
            [
                b"context",
                b"ending",
                b"text",
                b"A b. C d.",
                b"\xff",
                b"\x00",
                *(bytes([c]) for c in b',;"\n\r{}[]:'),
            ]
        ),
        max_size=25,
    )
)
def test_any_bytes_give_whole_items_or_a_format_error(read, pieces):
    try:
        records = read(b"context,ending\n" * (len(pieces) % 2) + b"".join(pieces))
    except FormatError:
        return
    assert all(record.context and record.endings[0] for record in records)


def test_the_sample_is_varied():
    records = list(Reader(Path(hellaswag.__file__).parent / "sample" / "passages.jsonl"))
    assert len({record.endings for record in records}) == len(records) == 300
    assert len({record.category for record in records}) >= 15
