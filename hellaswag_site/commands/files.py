"""Commands that need no database."""

import json
from argparse import Namespace

from hellaswag.formats.reading import Reader
from hellaswag_site.commands.output import note


def reader_from(arguments: Namespace, *, pairs_only: bool = False) -> Reader:
    return Reader(
        arguments.file,
        ending_sentences=arguments.ending_sentences,
        encoding=arguments.encoding,
        skip_bad_rows=arguments.skip_bad_rows,
        pairs_only=pairs_only,
        limit=arguments.limit,
        seed=arguments.seed,
    )


def report_reading(reader: Reader) -> None:
    for text in (*reader.notes, *(f"Skipped. {problem}" for problem in reader.skipped)):
        note(text)


def read(arguments: Namespace) -> None:
    reader = reader_from(arguments)
    if arguments.json:
        print(json.dumps({"items": [record.to_json() for record in reader]}, ensure_ascii=False))
    else:
        for record in reader:
            print(json.dumps(record.to_json(), ensure_ascii=False))
    report_reading(reader)
