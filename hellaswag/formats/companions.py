"""A release's items again, for other tools. Each takes rows in HellaSwag's layout, by split."""

import csv
import io
import json
import re
from collections.abc import Callable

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
        "harness/task.yaml": json_file(task),  # JSON is YAML, and needs no escaping of ours
        "harness/validation.jsonl": jsonl(
            [
                {"ind": r["ind"], "query": q, "choices": c, "label": r["label"]}
                for r, (q, c) in asked
            ]
        ),
        "inspect/validation.jsonl": jsonl(samples),
    }


def json_file(value: object) -> bytes:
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
