"""Damaged files through every reader of ours, under a cap on memory and on time.

A reader may read a file or refuse it. Any other error, or passing a cap, is a fault.
"""

import gzip
import io
import json
import random
import resource
import signal
import struct
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

import openpyxl
import pyarrow
from pyarrow import parquet

from benchmarks.common import Result, note, parser, report
from hellaswag.datasets import Dataset, Example
from hellaswag.errors import WorkbenchError
from hellaswag.formats.datasets import read_dataset
from hellaswag.formats.predictions import read_predictions
from hellaswag.formats.reading import Reader
from hellaswag.formats.votes import read_votes
from hellaswag.formats.word_vectors import read_vectors
from hellaswag.text import normalise_ending

MOST_BYTES, MOST_SECONDS = 3 * 2**30, 5
_PAIR = {"context": "A man runs.", "ending": "He stops.", "category": "Sport", "source_id": 1}
_ITEM = {"ctx_a": "A man runs.", "ctx_b": "he", "endings": [*"abcd"], "label": "0", "ind": 3}
_ARC = {"question": {"stem": "Why?", "choices": [{"text": t, "label": t} for t in "AB"]}}
_PIECES = (
    *(bytes([byte]) for byte in b"\"',;|\t\n\r\0[]{}:<>&\\\xff\xc3 .-0"),
    *(b"null", b"NaN", b"1e999", b"-1", b"9" * 5000, b"true", b"[]", b"{}", b'{"text":1}'),
    *(b"\\ud800", b"\\u0000", b"\xef\xbb\xbf", b"\xff\xfe", "\u0663\u00b2\u0130".encode()),
    *(b"[" * 2000, b'{"a":' * 500, b" " * 20_000, b"a." * 5000, b"<a>" * 2000, b'"' * 5001),
)


def _items() -> list[bytes]:
    """Model-written, one for each layout and container."""
    book, sheet, table = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in (_PAIR.keys(), _PAIR.values()):
        book.active.append(list(row))
    book.save(sheet)
    parquet.write_table(pyarrow.Table.from_pylist([_ITEM]), table)
    texts = [
        'context,ending,candidates\n"A man, he runs.",He stops.,"[""A dog barks.""]"\n',
        "question;A;B;answer\nWhy?;This;That;B\n",
        "Why?,a,b,c,d,A\n",
        "A man runs.\tHe moves.\tentails\n",
        "A man runs. He stops. He sits.\n\nA dog barks. It sleeps.\n",
        '<?xml version="1.0"?><c><pair id="1" entailment="YES"><t>A b.</t><h>C d.</h></pair></c>',
        f"{json.dumps(_ITEM)}\n{json.dumps(_ITEM | {'ind': 4})}\n",
        json.dumps(_ARC | {"answerKey": "B"}),
        json.dumps([_PAIR, _PAIR], indent=1),
        json.dumps({"v_1": {"sentences": ["A man runs", "He stops."]}}),
        json.dumps({"premise": "A b.", "hypothesis": "C d.", "label": "neutral"}),
    ]
    return [*(text.encode() for text in texts), sheet.getvalue(), table.getvalue()]


def _import(path: Path) -> object:
    return [
        (record.fingerprint, normalise_ending(record.endings[0], record.context).encode())
        for record in Reader(path, "file.txt", skip_bad_rows=path.stat().st_size % 2 == 0)
    ]


def readers() -> dict[str, tuple[Callable[[Path], object], list[bytes]]]:
    answered = Dataset("d", [Example(key, "A.", ("a", "b"), 0) for key in "12"])
    binary = b"1 2\nman " + struct.pack("<2f", 1, 2)
    return {
        "Items": (_import, _items()),
        "Datasets": (read_dataset, _items()),
        "Votes": (read_votes, [b"item,worker,label\n1,a,x\n", b'{"item":1,"worker":2,"label":3}']),
        "Predictions": (
            lambda path: read_predictions(path, answered),
            [b"ind,prediction\n1,0\n2,B\n", b"0\n1\n", b'{"ind":1,"pred":0}\n{"ind":2,"pred":1}'],
        ),
        "Word vectors": (lambda path: read_vectors(path, {"man"}), [b"man 1 2\ndog 3 4\n", binary]),
    }


def damaged(data: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice((1, 1, 2, 4))):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice((0, 0, 1, 3, 12, len(data)))
        piece = rng.choice((rng.choice(_PIECES), data[start:end] * 3, rng.randbytes(1), b""))
        if (quoted := data.find(b'"', start)) >= 0 and rng.random() < 0.3:  # a whole JSON value
            start, end, piece = quoted, data.find(b'"', quoted + 1) + 1, rng.choice(_PIECES)
        data = data[:start] + piece + data[max(start, end) :]
    return gzip.compress(data)[: rng.choice((None, None, -9))] if rng.random() < 0.05 else data


class _OutOfTime(BaseException):
    pass


def _stop(*_: object) -> None:
    raise _OutOfTime


def outcome(read: Callable[[Path], object], path: Path) -> str:
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        read(path)
    except WorkbenchError as error:
        return "fault" if isinstance(error.__cause__, MemoryError) else "refused"
    except (Exception, _OutOfTime) as error:
        note(f"{error!r:.200} on {path.read_bytes()!r:.300}")
        return "fault"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "read"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--files", type=int, default=10_000, help="for each reader")
    options.add_argument("--seed", type=int, default=0)
    given, results = options.parse_args(), []
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    signal.signal(signal.SIGPROF, _stop)
    with tempfile.TemporaryDirectory() as folder:
        for name, (read, samples) in readers().items():
            rng, path, counts = random.Random(given.seed), Path(folder) / "file", Counter[str]()
            for _ in range(given.files):
                path.write_bytes(damaged(rng.choice(samples), rng))
                counts[outcome(read, path)] += 1
            figures = "{read:,} read, {refused:,} refused, {fault} faults".format_map(counts)
            results.append(Result(name, figures, "no fault", counts["read"] > 0 == counts["fault"]))
    report(results, given.check)


if __name__ == "__main__":
    main()
