"""Entailment pairs: SNLI, SciTail, RTE and files like them."""

from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

from hellaswag.formats import cells

ENTAILMENT, NEUTRAL, CONTRADICTION = "entailment", "neutral", "contradiction"
NOT_ENTAILMENT = "not_entailment"
# What each well-known label means. SciTail's 'neutral' covers contradiction too.
MEANINGS = {
    **dict.fromkeys((ENTAILMENT, "entails", "yes", "true"), ENTAILMENT),
    **dict.fromkeys((NEUTRAL, "unknown"), NEUTRAL),
    CONTRADICTION: CONTRADICTION,
    **dict.fromkeys((NOT_ENTAILMENT, "no_entailment", "no", "false"), NOT_ENTAILMENT),
}
COLUMNS = ("premise", "hypothesis", "label")
_HEADERS = cells.Headers(
    premise=("premise", "sentence1", "t"),
    hypothesis=("hypothesis", "sentence2", "h"),
    label=("gold_label", "label", "entailment", "value"),
    source_id=("source_id", "captionID"),
    id=("ind", "pairID", "id", "idx"),
    category=("category", "topic"),
    domain=("domain", "genre", "task"),
    split=("split",),
)


@dataclass(frozen=True)
class Pair:
    premise: str
    hypothesis: str
    label: str | None  # as the file names it, in lower case
    source_id: str = ""
    id: str = ""
    category: str = ""
    domain: str = ""
    split: str = ""

    def to_json(self) -> dict[str, Any]:
        return {"premise": self.premise, "hypothesis": self.hypothesis, "label": self.label}


def is_header(names: set[str]) -> bool:
    return {"premise", "hypothesis"} <= _HEADERS.among(names)


def unnamed_columns(row: list[str]) -> tuple[str, ...] | None:
    """SciTail has no header, and is known by its labels."""
    is_pair = len(row) == len(COLUMNS) and class_name(row[-1]) in {"-", *MEANINGS}
    return COLUMNS if is_pair else None


def class_name(label: str) -> str:
    return "_".join(
        normalize("NFKC", label).casefold().replace("-e", " e").rstrip(". \r\n").split()
    )


def parse(fields: dict[str, Any]) -> Pair:
    found = _HEADERS.pick(fields)
    premise, hypothesis, label = (found.pop(column, None) for column in COLUMNS)
    named = class_name(cells.name(str(label) if isinstance(label, bool) else label, "label"))
    return Pair(
        cells.text(premise, "premise"),
        cells.text(hypothesis, "hypothesis"),
        None if named in ("", "-", "-1") else named,
        **{field: cells.name(value, field) for field, value in found.items()},
    )
