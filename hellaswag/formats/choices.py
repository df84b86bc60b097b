"""The many layouts of a multiple-choice row, brought to one: `context`, `endings` and `label`."""

import re
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

from hellaswag.errors import FormatError
from hellaswag.formats import cells
from hellaswag.text import tidy

_HEADERS = cells.Headers(
    passage=("context", "ctx", "premise", "passage", "article"),
    question=("question", "goal", "query", "prompt", "stem", "sentence"),
    own=("ctx_a", "sent1", "startphrase"),
    listed=("endings", "choices", "options"),
    label=("label", "answerKey", "answer", "gold", "correct_answer", "correct"),
)
_STEMS = ("ending", "choice", "option", "sol", "answer", "")
_RUNS = [
    [f"{stem}{mark}" for mark in marks]
    for stem in _STEMS
    for marks in (range(26), range(1, 27), ascii_lowercase)
    if stem or marks == ascii_lowercase
]
_COUNT_FROM_ZERO = {"endings", "ending0", "startphrase", "sol1", "distractor0"}
_NUMBER = re.compile(r"\d{1,6}(\.0+)?", re.ASCII)
_COPA = {"cause": "What was the cause of this?", "effect": "What happened as a result?"}
_MMLU = ("question", "a", "b", "c", "d", "answer")


def _run_in(names: Any) -> list[str]:
    """Columns such as choice1, choice2, or A, B, C."""
    for run in _RUNS:
        if run[0] in names and run[1] in names:
            return [name for name in run if name in names]
    return []


def is_header(names: set[str]) -> bool:
    found = _HEADERS.among(names)
    has_endings = "listed" in found or "distractor0" in names or _run_in(names)
    return bool(found & {"passage", "question", "own"} and has_endings)


def unnamed_columns(row: list[str]) -> tuple[str, ...] | None:
    """MMLU has no header, and is known by its shape."""
    return _MMLU if len(row) == len(_MMLU) and row[-1].strip().upper() in tuple("ABCD") else None


@dataclass
class Choices:
    """Reads one file's rows, and remembers what its labels say of where they count from."""

    labels_from: int | None = None
    _doubted: bool = False
    _saw_zero: bool = False

    def standardise(self, fields: dict[str, Any]) -> dict[str, Any]:
        found = _HEADERS.pick(fields)
        question, listed, label = (found.get(name) for name in ("question", "listed", "label"))
        if isinstance(question, dict):  # as in ARC
            listed, question = question.get("choices"), question.get("stem")
        is_copa = "premise" in fields and isinstance(question, str) and question in _COPA
        if "distractor0" in fields:  # SWAG's full layout, whose true ending is first
            columns, label = ["goldending", *(f"distractor{n}" for n in range(9))], "A"
        else:
            columns = _run_in(fields) if listed is None else []
        endings, keys = _endings([fields.get(name) for name in columns] if columns else listed)
        is_known = is_copa or not _COUNT_FROM_ZERO.isdisjoint(fields)
        position = self._position(label, endings, keys, is_known)
        standard: dict[str, Any] = {"endings": endings, "label": position}
        if "own" not in found:
            parts = found.get("passage"), _COPA[str(question)] if is_copa else question
            texts = [cells.text(part, "context", optional=True) for part in parts]
            standard["context"] = " ".join(texts).strip()
        return fields | standard

    def _position(
        self, value: object, endings: list[str], keys: list[str], known: bool
    ) -> int | None:
        given = cells.text(value, "label", optional=True)
        if given in keys:
            return keys.index(given)
        if not _NUMBER.fullmatch(given):
            is_text = given in endings and not re.fullmatch("[A-Z]", given)
            return endings.index(given) if is_text else cells.position(given, len(endings))
        number, first = int(float(given)), self.labels_from or 0
        self._saw_zero |= number == 0
        self._doubted |= not known or number == len(endings)
        if not first <= number < first + len(endings):
            hint = ". If the file counts from 1, use --labels-from 1" * (number == len(endings))
            last = first + len(endings) - 1
            raise FormatError(f"'label' is {given!r}; it must count from {first} to {last}{hint}")
        return number - first

    def check(self) -> None:
        """After the last row."""
        if self._doubted and not self._saw_zero and self.labels_from is None:
            raise FormatError(
                "No label is 0, so they might count from 0 or from 1. Say which, with "
                "--labels-from 0 or --labels-from 1."
            )


def _endings(value: Any) -> tuple[list[str], list[str]]:
    """With the keys by which a label may name them."""
    keys: Any = []
    if isinstance(value, dict):
        value, keys = (
            (value["text"], value.get("label"))
            if "text" in value
            else ([*value.values()], [*value])
        )
    elif isinstance(value, list) and value and all(isinstance(one, dict) for one in value):
        value, keys = ([one.get(name) for one in value] for name in ("text", "label"))
    while isinstance(value, list) and value and (value[-1] is None or not str(value[-1]).strip()):
        value = value[:-1]
    named = [tidy(str(key)) for key in keys] if isinstance(keys, list) else []
    endings = cells.texts(value, "endings", symbols=True)
    return list(endings), named[: len(endings)]
