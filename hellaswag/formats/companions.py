"""A release's items again, for other tools. Each takes rows in HellaSwag's layout, by split."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from hellaswag.evaluation.prompts import requests_for
from hellaswag.formats.datasets import dataset_of_rows
from hellaswag.formats.release import Rows, jsonl
from hellaswag.formats.spreadsheets import inert
from hellaswag.splits import VALIDATION

Files = dict[str, bytes]


def task_name(slug: str) -> str:
    """With a prefix, so that it never replaces one of the harness's own tasks."""
    return "workbench_" + re.sub(r"[^a-z0-9]+", "_", slug.lower()).strip("_")


def for_harnesses(rows: Rows, name: str, version: int) -> Files:
    """The validation split, since the test labels are private."""
    if not (held := rows[VALIDATION]):
        return {}
    asked = zip(held, requests_for(dataset_of_rows(name, held)), strict=True)
    task = {
        "task": name,
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {VALIDATION: "harness/validation.jsonl"}},
        "validation_split": VALIDATION,
        "output_type": "multiple_choice",
        "doc_to_text": "query",
        "doc_to_choice": "choices",
        "doc_to_target": "label",
        "metric_list": [
            {"metric": metric, "aggregation": "mean", "higher_is_better": True}
            for metric in ("acc", "acc_norm")
        ],
        "metadata": {"version": version},
    }
    samples = [
        {
            "id": row["ind"],
            "input": row["ctx"],
            "choices": row["endings"],
            "target": "ABCD"[row["label"]],
            "metadata": {key: row[key] for key in ("activity_label", "split_type", "source_id")},
        }
        for row in held
    ]
    return {
        "harness/task.yaml": _json(task),  # JSON is YAML, and needs no escaping of ours
        "harness/validation.jsonl": jsonl(
            [
                {"ind": r["ind"], "query": q, "choices": c, "label": r["label"]}
                for r, (q, c) in asked
            ]
        ),
        "inspect/validation.jsonl": jsonl(samples),
    }


def _json(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def _parquet(rows: Rows) -> Files:
    import pyarrow
    from pyarrow import parquet

    files = {}
    for split in filter(rows.get, rows):
        parquet.write_table(pyarrow.Table.from_pylist(rows[split]), data := io.BytesIO())
        files[f"parquet/{split}.parquet"] = data.getvalue()
    return files


def _swag(rows: Rows) -> Files:
    files = {}
    for split in filter(rows.get, rows):
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        label = ["label"] * ("label" in rows[split][0])
        names = ["video-id", "fold-ind", "startphrase", "sent1", "sent2", "gold-source"]
        writer.writerow(["", *names, *(f"ending{n}" for n in range(4)), *label])
        for number, row in enumerate(rows[split]):
            texts = [
                *(str(row[key]) for key in ("source_id", "ind", "ctx", "ctx_a", "ctx_b")),
                "gold",
            ]
            writer.writerow([number, *map(inert, texts + row["endings"]), *map(row.get, label)])
        files[f"swag/{split}.csv"] = text.getvalue().encode()
    return files


OPTIONAL: dict[str, Callable[[Rows], Files]] = {"parquet": _parquet, "swag": _swag}

_VOCABULARY = "http://mlcommons.org/croissant/"
_TERMS = ("column", "extract", "field", "fileObject", "isArray", "recordSet", "source", "citeAs")
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": _VOCABULARY,
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: f"cr:{term}" for term in (*_TERMS, "repeated")},
}


def croissant(record: Mapping[str, Any], rows: Rows, files: Files) -> bytes:
    """Croissant 1.0. What the project has not said of itself is left out, not made up."""
    about, paths = record["about"], {s: f"data/{s}.jsonl" for s in filter(rows.get, rows)}
    warnings = ["Its votes are simulated."] * record["simulated"]
    warnings += ["Some items are unvalidated."] * bool(record["unvalidated"])
    described = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": f"{_VOCABULARY}1.0",
        "name": record["name"],
        "description": " ".join(
            [*warnings, record["description"] or "A multiple-choice benchmark."]
        ),
        "version": f"{record['version']}.0.0",
        "datePublished": record["date"],
        "license": about["licence"],
        "url": about["homepage"],
        "creator": about["authors"] and {"@type": "sc:Organization", "name": about["authors"]},
        "distribution": [
            {"@type": "cr:FileObject", "@id": path, "name": path, "contentUrl": path}
            | {"encodingFormat": "application/jsonlines"}
            | {"sha256": hashlib.sha256(files[path]).hexdigest()}
            for path in paths.values()
        ],
        "recordSet": [
            {"@type": "cr:RecordSet", "@id": split, "name": split}
            | {"field": [_field(split, path, *cell) for cell in rows[split][0].items()]}
            for split, path in paths.items()
        ],
    }
    return _json({key: value for key, value in described.items() if value})


def _field(split: str, path: str, column: str, value: object) -> dict[str, Any]:
    return {
        "@type": "cr:Field",
        "@id": f"{split}/{column}",
        "dataType": "sc:Integer" if isinstance(value, int) else "sc:Text",
        **({"repeated": True} if isinstance(value, list) else {}),
        "source": {"fileObject": {"@id": path}, "extract": {"column": column}},
    }
