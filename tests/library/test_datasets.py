import gzip
import json
from dataclasses import replace

import numpy as np
import pytest

from hellaswag.datasets import Dataset, with_common_classes
from hellaswag.errors import FormatError, WorkbenchError
from hellaswag.formats.datasets import read_dataset
from hellaswag.formats.predictions import read_predictions
from hellaswag.formats.reading import Reader
from hellaswag.formats.word_vectors import read_vectors
from tests.support.datasets import items, pairs, saved

ROWS = [('"Go", he says.', "He speaks.", "entails"), ("A cat, text, sits.", "It runs.", "neutral")]
RTE = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE entailment-corpus SYSTEM "rte5.dtd">
<entailment-corpus>
<pair id="7" entailment="ENTAILMENT" task="QA"><t>Cats &amp; dogs
run.</t><h>Dogs run.</h></pair>
<pair id="8" entailment="NO ENTAILMENT" task="IE"><t>Cats run.</t><h>Dogs run.</h></pair>
</entailment-corpus>"""


@pytest.fixture
def file(tmp_path):
    def file(content):
        (tmp_path / "f").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "f"

    return file


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map("\t".join, ROWS)),
        "".join("\t".join(row) + ".\t\n" for row in ROWS),
        "SciTail\t\t\r\n\r\n" + "".join("\t".join(row) + "\r\n\t\t\r\n" for row in ROWS),
        "Premise\tHypothesis\tLabel\n" + "\n".join(map("\t".join, ROWS)),
        "\n".join(
            json.dumps({"sentence1": p, "sentence2": h, "gold_label": k.upper()})
            for p, h, k in ROWS
        ),
    ],
)
def test_pairs_read_the_same_in_every_layout_and_are_no_items(file, content):
    reader = Reader(file(content))
    assert [tuple(pair.to_json().values()) for pair in reader.items_or_pairs()] == ROWS
    with pytest.raises(FormatError, match="holds entailment pairs"):
        list(reader)


def test_rte_is_read_and_its_labels_meet_snlis(file):
    rte, snli = with_common_classes([read_dataset(file(RTE)), pairs(9)])
    assert rte.classes == snli.classes == ("entailment", "not_entailment")
    assert [(e.id, e.context, e.domain, e.label) for e in rte.examples] == [
        ("7", "Cats & dogs run.", "QA", 0),
        ("8", "Cats run.", "IE", 1),
    ]
    assert (snli.labels == 0).tolist() == (pairs(9).labels == 1).tolist()
    with pytest.raises(WorkbenchError, match="what the label '0' means"):
        with_common_classes([snli, pairs(9, classes=("0", "1"))])


@pytest.mark.parametrize(
    ("content", "label"),
    [
        (",video-id,sent1,sent2,ending0,ending1,ending2,label\n0,v,He runs.,He,a,b,c,2", 2),
        ("video-id,sent1,sent2,ending0,ending1,ending2\nv,He runs.,He,a,b,c", None),
        ("startphrase,gold-ending,distractor-0,distractor-1,distractor-2\nHe runs. He,a,b,c,", 0),
        ('{"startphrase": "He runs. He", "choices": ["a", "b", "c"], "answer": 1}', 1),
    ],
)
def test_swags_layouts_are_read(file, content, label):
    (record,) = Reader(file(content))
    assert [*record.to_json().values()][:3] == ["He runs. He", list("abc"), label]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\tneutral\nc\tneutral\n", "Line 2: expected 3 cells, but found 2"),
        ("premise,hypothesis,label\na,,x\n", "Line 2: 'hypothesis' is empty"),
        ("premise,hypothesis,label\na,b,x\nc,d,-\n", "1 different label"),
        ("context,ending\na,b\n", "item 1 has no wrong ending"),
        (RTE[:-30], "XML is invalid"),
        ('<?xml version="1.0"?>\n<!DOCTYPE a [<!ENTITY b "c">]>', "Line 2: XML that defines"),
    ],
)
def test_a_bad_dataset_is_refused_with_its_cause(file, content, message):
    with pytest.raises(FormatError, match=message):
        read_dataset(file(content))


@pytest.mark.parametrize(
    "dataset",
    [pairs(9), items(9, split="test", zero_shot=True, domain="d", opening="he", source="s")],
)
def test_what_is_stored_or_exported_reads_back_the_same(dataset, tmp_path):
    assert Dataset.from_bytes(dataset.to_bytes()) == dataset
    assert read_dataset(saved(dataset, tmp_path), name=dataset.name) == dataset


@pytest.mark.parametrize(
    "content",
    [
        "3\n0\n1\n",
        "prediction\r\nD\r\na\r\n\r\nB",
        "IND;Prediction\n2;1\n0;3.0\n1;0\n",
        '{"ind": 0, "pred": 3}\n{"ind": "1", "pred": "A"}\n{"ind": 2, "pred": 1}',
    ],
)
def test_predictions_read_the_same_in_every_layout(file, content):
    assert read_predictions(file(content), items(3)) == [3, 0, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1\n2\n", "2 answers, and there are 3 items"),
        ("1\n2\n4\n", "Line 3: 'prediction' is '4'.*counts from 1"),
        ("ind,prediction\n0,1\n2,1\n", "1 of the 3 items have no prediction. The first is item 1"),
        ("ind,prediction\n0,1\n0,2\n", "Line 3: item '0' is answered twice"),
        ("ind\n0\n1\n2\n", "no column 'prediction'"),
        ("ind,prediction\n9,1\n", "item '9' is not among"),
        ("ind,prediction\n0,\n", "Line 2: 'prediction' is empty"),
    ],
)
def test_predictions_must_answer_every_item_once(file, content, message):
    with pytest.raises(FormatError, match=message):
        read_predictions(file(content), items(3))


def test_a_layout_that_puts_the_true_ending_first_is_shuffled_and_a_sample_keeps_its_places(file):
    rows = [f"Scene {n}.,true,b,c" for n in range(30)]
    path = file("\n".join(["startphrase,gold-ending,distractor-0,distractor-1", *rows]))
    sample = read_dataset(path, limit=20)
    assert set(sample.labels) == {0, 1, 2}
    assert all(
        (e.options[e.label], e.context) == ("true", f"Scene {e.id}.") for e in sample.examples
    )


def test_a_release_folder_brings_its_private_labels(tmp_path):
    test = items(4, 1)
    for folder in ("data", "private"):
        (tmp_path / folder).mkdir()
    blank = test.having(replace(example, label=None) for example in test.examples)
    (tmp_path / "data/test.jsonl").write_text(blank.to_jsonl())
    assert {example.label for example in read_dataset(tmp_path).examples} == {None}
    (tmp_path / "private/test_labels.jsonl").write_text(test.to_jsonl())
    assert read_dataset(tmp_path).labels.tolist() == test.labels.tolist()


VECTORS = {"cat": [1, 2.5], "Dog": [-3, 4], "dog": [5, 6], "é": [7, 8]}
GLOVE = "".join(f"{word} {a} {b}\n" for word, (a, b) in VECTORS.items()).encode()
BINARY = b"4 2\n" + b"".join(
    w.encode() + b" " + np.float32(v).tobytes() + b"\n" for w, v in VECTORS.items()
)


@pytest.mark.parametrize(
    "content",
    [
        GLOVE + b"cat s 0 0\n",
        b"4 2\r\n" + GLOVE.replace(b"\n", b" \r\n"),
        BINARY,
        gzip.compress(BINARY),
    ],
    ids=range(4),
)
def test_word_vectors_read_the_same_in_every_layout(file, content):
    found = read_vectors(file(content), ["Cat", "Dog", "é", "absent"])
    assert {w: v.tolist() for w, v in found.items()} == {
        "Cat": [1, 2.5],
        "Dog": [-3, 4],
        "é": [7, 8],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (BINARY[:-6], "cut short or damaged at word 4"),
        (b"dog 1 2\ncat 1\n", "Line 2 is not a word and 2 numbers"),
        (b"cat 1 nan\n", "not finite"),
        (b"dog 1 2\n", "none of the dataset's words"),
        (b"", "Line 1 is neither"),
    ],
    ids=range(5),
)
def test_bad_word_vectors_are_refused_with_their_cause(file, content, message):
    with pytest.raises(FormatError, match=message):
        read_vectors(file(content), ["cat"])
