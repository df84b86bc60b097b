"""From rows to items: which layouts are understood, and how passages are cut."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from hellaswag.errors import FormatError
from hellaswag.formats.tables import Layout, field_name
from hellaswag.text import split_sentences, tidy, words

MAX_CHARACTERS = 10_000
MAX_NAME_CHARACTERS = 200
CONTEXT_SENTENCES = 3

# The accepted headers of each field. Where a file has several, the first one listed wins.
_HEADERS = {
    "context": ("ctx_a", "context", "ctx"),
    "opening": ("ctx_b",),
    "ending": ("ending", "true_ending", "gold_ending", "gt_detok"),
    "endings": ("endings",),
    "candidates": ("candidates", "gens"),
    "label": ("label",),
    "text": ("text", "passage"),
    "category": ("category", "activity_label", "topic"),
    "domain": ("domain",),
    "source_id": ("source_id", "source", "document_id", "doc_id", "video_id"),
}
_NAMES = {field: [field_name(name) for name in names] for field, names in _HEADERS.items()}


@dataclass(frozen=True)
class Record:
    """One item as a file gave it. A context with its true ending has one ending and label 0."""

    context: str
    endings: tuple[str, ...]
    label: int | None
    category: str = ""
    source_id: str = ""
    domain: str = ""
    opening: str = ""  # HellaSwag's ctx_b: the first words of every ending
    candidates: tuple[str, ...] = ()  # the user's own wrong endings, for filtering to choose from

    @property
    def source(self) -> str:
        """What groups related items. Without an id, items with the same context are related."""
        return self.source_id or _digest("context", self.context)

    @property
    def fingerprint(self) -> str:
        """Equal for items that differ only in case, spacing, punctuation or wrong endings."""
        return _digest("item", f"{self.context} {self.opening}", *self.as_pair().endings, size=32)

    def as_pair(self) -> Self:
        if self.label is None:
            return self
        return replace(self, endings=(self.endings[self.label],), label=0)

    def to_json(self) -> dict[str, Any]:
        return {
            "context": f"{self.context} {self.opening}".strip(),
            "endings": list(self.endings),
            "label": self.label,
            "category": self.category or None,
            "source_id": self.source_id or None,
        }


def _digest(kind: str, *texts: str, size: int = 16) -> str:
    content = "\n".join(" ".join(words(text)) for text in texts)
    return f"{kind}-{hashlib.sha256(content.encode()).hexdigest()[:size]}"


def _is_header(names: set[str]) -> bool:
    def has(field: str) -> bool:
        return not names.isdisjoint(_NAMES[field])

    return has("text") or (has("context") and (has("ending") or has("endings")))


LAYOUT = Layout(_is_header, "the columns 'context' and 'ending', or 'text' for whole passages")


def parse(fields: dict[str, Any], ending_sentences: int) -> list[Record]:
    """The items in one row. Raises FormatError with the column at fault."""
    found = {}
    for field, names in _NAMES.items():
        if present := [name for name in names if name in fields]:
            found[field] = fields[present[0]]
    base = Record(
        "",
        (),
        0,
        **{  # type: ignore[arg-type]
            field: _text(found.get(field), field, MAX_NAME_CHARACTERS, optional=True)
            for field in ("category", "source_id", "domain")
        },
    )
    if "text" in found and found.keys().isdisjoint({"ending", "endings"}):
        text = _text(found["text"], "text", 100 * MAX_CHARACTERS)
        base = replace(base, source_id=base.source_id or _digest("passage", text))
        return [
            replace(base, context=_text(context, "text"), endings=(_text(ending, "text"),))
            for context, ending in cut_passage(text, ending_sentences)
        ]
    if "context" not in found:
        raise FormatError(
            "expected 'context' and 'ending', or 'text', but found "
            + (", ".join(f"'{name}'" for name in list(fields)[:12]) or "nothing")
        )
    if "ctxa" in fields:  # 'ctx' already ends with ctx_b
        base = replace(base, opening=_text(found.get("opening"), "ctx_b", optional=True))
    # In a few of HellaSwag's own items, the opening is all the context that there is.
    base = replace(base, context=_text(found["context"], "context", optional=bool(base.opening)))
    if "endings" in found:
        endings = _texts(found["endings"], "endings")
        return [replace(base, endings=endings, label=_label(found.get("label"), len(endings)))]
    return [
        replace(
            base,
            endings=(_text(found.get("ending"), "ending"),),
            candidates=_texts(found.get("candidates") or [], "candidates", optional=True),
        )
    ]


def cut_passage(text: str, ending_sentences: int) -> Iterator[tuple[str, str]]:
    """(context, ending) pairs that never overlap, so that no context holds another's answer."""
    sentences = split_sentences(text)
    if len(sentences) < 2:
        raise FormatError("'text' has one sentence, and a passage needs two or more")
    window = CONTEXT_SENTENCES + ending_sentences
    for start in range(0, len(sentences), window):
        part = sentences[start : start + window]
        # A short passage gets a shorter ending; a short remainder of a long one is left over.
        if start == 0 or len(part) > ending_sentences:
            cut = max(1, len(part) - ending_sentences)
            yield " ".join(part[:cut]), " ".join(part[cut:])


def _text(
    value: object, column: str, limit: int = MAX_CHARACTERS, *, optional: bool = False
) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | None):
        raise FormatError(f"'{column}' must be text, not {json.dumps(value)[:40]}")
    text = "" if value is None else tidy(str(value))
    if re.search("[\0\ud800-\udfff]", text):
        raise FormatError(f"'{column}' holds a character that is not valid text")
    if len(text) > limit:
        raise FormatError(f"'{column}' has {len(text):,} characters, and the limit is {limit:,}")
    if not optional and not re.search(r"[^\W_]", text):
        raise FormatError(f"'{column}' {'has no words' if text else 'is empty'}")
    return text


def _texts(value: object, column: str, *, optional: bool = False) -> tuple[str, ...]:
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = None
    if not isinstance(value, list) or not (value or optional):
        raise FormatError(f"'{column}' must be a JSON list of texts")
    return tuple(_text(text, column, optional=optional) for text in value)


def _label(value: object, count: int) -> int | None:
    text = _text(value, "label", optional=True)
    if text in ("", "-1"):
        return 0 if count == 1 else None
    if not re.fullmatch(r"[0-9]{1,6}(\.0+)?", text) or float(text) >= count:
        raise FormatError(f"'label' is {text[:20]!r}; it must count from 0 to {count - 1}")
    return int(float(text))
