"""Commands that need no database."""

import csv
import json
import sys
from argparse import Namespace
from collections import deque
from typing import Any

from hellaswag.formats.reading import Reader
from hellaswag.formats.spreadsheets import inert
from hellaswag.formats.votes import read_votes
from hellaswag.votes import aggregation
from hellaswag_site.commands.output import note


def reading_options(arguments: Namespace) -> dict[str, Any]:
    names = ("columns", "labels", "labels_from", "sheet", "encoding")
    return {name: getattr(arguments, name) for name in names}


def reader_from(arguments: Namespace, *, true_endings_only: bool = False) -> Reader:
    return Reader(
        arguments.file,
        ending_sentences=arguments.ending_sentences,
        skip_bad_rows=arguments.skip_bad_rows,
        true_endings_only=true_endings_only,
        limit=arguments.limit,
        seed=arguments.seed,
        **reading_options(arguments),
    )


def report_reading(reader: Reader) -> None:
    for text in (*reader.notes, *(f"Skipped. {problem}" for problem in reader.skipped)):
        note(text)


def read(arguments: Namespace) -> None:
    reader = reader_from(arguments)
    deque(reader.items_or_pairs(), 0)  # a doubt about the labels shows only after the last row
    records = reader.items_or_pairs()
    if arguments.json:
        print(json.dumps({"items": [record.to_json() for record in records]}, ensure_ascii=False))
    else:
        for record in records:
            print(json.dumps(record.to_json(), ensure_ascii=False))
    report_reading(reader)


def aggregate(arguments: Namespace) -> None:
    file = read_votes(arguments.file, arguments.encoding, note)
    stopping = aggregation.Stopping() if arguments.replay else None
    found = aggregation.aggregate(file.votes, majority=arguments.majority, stopping=stopping)
    columns = (found.labels.tolist(), found.confidences.round(4).tolist(), found.votes.tolist())
    rows = [
        (item, file.labels[label], confidence, votes)
        for item, label, confidence, votes in zip(file.items, *columns, strict=True)
    ]
    names = ("item", "label", "confidence", "votes")
    if arguments.json:
        print(
            json.dumps(
                {"items": [dict(zip(names, row, strict=True)) for row in rows]}, ensure_ascii=False
            )
        )
    else:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(names)
        for item, label, *figures in rows:
            writer.writerow([inert(item), inert(label), *figures])
