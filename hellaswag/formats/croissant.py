"""A release's metadata, in Croissant 1.0."""

import hashlib
from collections.abc import Mapping
from typing import Any

from hellaswag.formats.companions import Files, json_file
from hellaswag.formats.release import Rows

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
    """What the project has not said of itself is left out, not made up."""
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
    return json_file({key: value for key, value in described.items() if value})


def _field(split: str, path: str, column: str, value: object) -> dict[str, Any]:
    return {
        "@type": "cr:Field",
        "@id": f"{split}/{column}",
        "dataType": "sc:Integer" if isinstance(value, int) else "sc:Text",
        **({"repeated": True} if isinstance(value, list) else {}),
        "source": {"fileObject": {"@id": path}, "extract": {"column": column}},
    }
