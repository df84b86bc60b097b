"""From rows to items: which layouts are understood, and how passages are cut."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from hellaswag.errors import FormatError
from hellaswag.formats import cells
from hellaswag.text import is_finished, split_sentences, words

CONTEXT_SENTENCES = 3
_HEADERS = cells.Headers(
    context=("ctx_a", "sent1", "context", "ctx", "startphrase"),
    opening=("ctx_b", "sent2"),
    ending=("ending", "true_ending", "gold_ending", "gt_detok"),
    endings=("endings",),
    candidates=("candidates", "gens"),
    label=("label",),
    text=("text", "passage", "sentences"),
    category=("category", "activity_label", "topic", "subject"),
    domain=("domain",),
    source_id=("source_id", "source", "document_id", "doc_id", "video_id"),
    id=("ind", "id", "idx"),
    split=("split",),
    split_type=("split_type",),
)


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
    # Of a finished benchmark, for audits and evaluations. An import deals its own.
    id: str = ""
    split: str = ""
    split_type: str = ""
    true_first: bool = False  # the layout puts it there, and the order means nothing

    @property
    def source(self) -> str:
        """What groups related items. Without an id, items with the same context are related."""
        return self.source_id or _digest("context", self.context)

    @property
    def fingerprint(self) -> str:
        """Equal for items that differ only in case, spacing, punctuation or wrong endings."""
        endings = self.endings if self.label is None else [self.endings[self.label]]
        return _digest("item", f"{self.context} {self.opening}", *endings, size=32)

    def as_pair(self) -> Self:
        if self.label is None or len(self.endings) == 1:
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


def is_header(names: set[str]) -> bool:
    found = _HEADERS.among(names)
    return "text" in found or ("context" in found and bool(found & _ENDINGS))


_ENDINGS = {"ending", "endings"}
_OF_A_BENCHMARK = ("id", "split", "split_type")


def parse(fields: dict[str, Any], ending_sentences: int) -> list[Record]:
    """The items in one row. Raises FormatError with the column at fault."""
    found = _HEADERS.pick(fields)
    names: dict[str, Any] = {
        field: cells.text(found.get(field), field, cells.MAX_NAME_CHARACTERS, optional=True)
        for field in ("category", "source_id", "domain")
    }
    if "text" in found and found.keys().isdisjoint(_ENDINGS):
        text = cells.text(_joined(found["text"]), "text", 100 * cells.MAX_CHARACTERS)
        names["source_id"] = names["source_id"] or _digest("passage", text)
        return [
            Record(cells.text(context, "text"), (cells.text(ending, "text"),), 0, **names)
            for context, ending in cut_passage(text, ending_sentences)
        ]
    if "context" not in found:
        raise FormatError(
            "expected 'context' and 'ending', or 'text', but found "
            + (", ".join(f"'{name}'" for name in list(fields)[:12]) or "nothing")
        )
    if "ctxa" in fields or "sent1" in fields:  # 'ctx' and 'startphrase' already end with it
        names["opening"] = cells.text(found.get("opening"), "ctx_b", optional=True)
    # In a few of HellaSwag's own items, the opening is all the context that there is.
    context = cells.text(found["context"], "context", optional=bool(names.get("opening")))
    if "endings" in found:  # as `choices` has left them
        endings = tuple(found["endings"])
        label = 0 if len(endings) == 1 else found["label"]
        names |= {key: cells.name(found[key], key) for key in _OF_A_BENCHMARK if key in found}
        return [Record(context, endings, label, true_first="distractor0" in fields, **names)]
    ending = cells.text(found.get("ending"), "ending")
    candidates = cells.texts(found.get("candidates") or [], "candidates", optional=True)
    return [Record(context, (ending,), 0, candidates=candidates, **names)]


def _joined(value: object) -> object:
    """Captions come as a list, and some lack their stop."""
    if not isinstance(value, list):
        return value
    sentences = filter(None, cells.texts(value, "text", optional=True))
    return " ".join(text if is_finished(text) else f"{text}." for text in sentences)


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
