"""Read a user's file of items."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hellaswag.errors import FormatError, located
from hellaswag.formats import choices, containers, files, pairs, records, tables
from hellaswag.formats.columns import Columns
from hellaswag.formats.pairs import Pair
from hellaswag.formats.records import Record
from hellaswag.scratch import scratch_database
from hellaswag.text import split_sentences

_LAYOUT = tables.Layout(
    lambda names: any(kind.is_header(names) for kind in (records, choices, pairs)),
    "the columns 'context' and 'ending', or 'text' for whole passages, or 'premise' and "
    "'hypothesis'; or name its own with --columns",
    lambda row: pairs.unnamed_columns(row) or choices.unnamed_columns(row),
)
MOST_SKIPPED = 100_000
_PLAIN_TEXT = (".txt", ".text", ".md")


@functools.lru_cache(maxsize=100)
def _kinds(names: tuple[str, ...]) -> tuple[bool, bool]:
    return choices.is_header(set(names)), pairs.is_header(set(names))


@dataclass
class Reader:
    """Streams a file's items, as often as it is iterated.

    `limit` keeps a seeded sample that takes one item from every source before a second from any.
    `true_endings_only` leaves out a benchmark's wrong endings, so that new ones can be written.
    `notes` and `skipped` say, after a pass, what was assumed and which rows were left out.
    """

    path: Path
    name: str = ""
    ending_sentences: int = 1
    encoding: str | None = None
    skip_bad_rows: bool = False
    true_endings_only: bool = False
    limit: int | None = None
    seed: int = 0
    columns: str = ""  # see `Columns`
    sheet: str = ""
    labels: Path | None = None  # a second file, with a label a line
    labels_from: int | None = None
    notes: list[str] = field(default_factory=list, init=False)
    skipped: list[str] = field(default_factory=list, init=False)
    share: float = field(default=0.0, init=False)  # of the file that this pass has read
    _chosen: set[int] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self.path = Path(self.path)
        self.name = self.name or self.path.name
        self._columns = Columns(self.columns)
        if self.ending_sentences not in (1, 2, 3):
            raise FormatError("An ending has one, two or three sentences.")

    def __iter__(self) -> Iterator[Record]:
        for record in self.items_or_pairs():
            if isinstance(record, Pair):
                raise FormatError(
                    f"{self.name} holds entailment pairs. They can be audited and evaluated, but "
                    "are not items of a project."
                )
            yield record.as_pair() if self.true_endings_only else record

    def items_or_pairs(self) -> Iterator[Record | Pair]:
        with located(self.name):
            if self.limit is not None and self._chosen is None:
                self._chosen = self._sample(self.limit)
            for position, record in enumerate(self._all()):
                if self._chosen is None or position in self._chosen:
                    yield record

    def headers(self) -> list[str]:
        """The names in what looks like its first row, as `columns` may give them. For a hint."""
        layout = tables.Layout(lambda names: len(names - {""}) > 1, "")
        try:
            rows = tables.read_rows(replace(self)._lines(layout), layout)  # a copy keeps its notes
            return [name for name in next(rows).fields if 0 < len(name) < 30][:50]
        except (FormatError, StopIteration):
            return []

    def positions(self) -> Iterable[int]:
        """In the whole file, of the items that the last pass gave."""
        return itertools.count() if self._chosen is None else sorted(self._chosen)

    def _skip(self, problem: str) -> None:
        if len(self.skipped) == MOST_SKIPPED:
            raise FormatError(
                f"Over {MOST_SKIPPED:,} rows are bad, so the columns are probably misread. "
                f"{self.skipped[0]}"
            )
        self.skipped.append(problem)

    def _all(self) -> Iterator[Record | Pair]:
        self.skipped, count, standard = [], 0, choices.Choices(self.labels_from)
        for row in self._labelled(self._rows()):
            try:
                if row.problem:
                    raise FormatError(row.problem)
                parsed = self._parse(row.fields, standard)
            except FormatError as error:
                if not self.skip_bad_rows:
                    raise FormatError(f"Line {row.line}: {error}.") from None
                self._skip(f"Line {row.line}: {error}.")
                continue
            count += len(parsed)
            yield from parsed
        standard.check()
        if not count:
            raise FormatError(" ".join(["The file holds no items.", *self.skipped[:1]]))

    def _parse(self, fields: dict[str, Any], standard: choices.Choices) -> Sequence[Record | Pair]:
        fields = self._columns.apply(fields) if self.columns else fields
        has_choices, is_pair = _kinds(tuple(fields))
        if has_choices or isinstance(fields.get("question"), dict):
            fields = standard.standardise(fields)
        elif is_pair:
            return [pairs.parse(fields)]
        return records.parse(fields, self.ending_sentences)

    def _note(self, text: str) -> None:
        if (said := f"{self.name}: {text}") not in self.notes:
            self.notes.append(said)

    def _rows(self) -> Iterator[tables.Row]:
        layout = _LAYOUT
        if needed := self._columns.needed:
            layout = tables.Layout(needed.issubset, f"the columns in '{self.columns}'")
        try:
            yield from tables.read_rows(self._lines(layout), layout)
        except tables.NoHeaderError:
            if needed or not self.name.lower().removesuffix(".gz").endswith(_PLAIN_TEXT):
                raise
            yield from self._paragraphs(layout)

    def _lines(self, layout: tables.Layout) -> Iterator[str]:
        def understood(lines: Iterator[str]) -> bool:
            try:
                return next(tables.read_rows(lines, layout), None) is not None
            except FormatError:
                return False

        progress = functools.partial(setattr, self, "share")
        match containers.kind_of(self.path):
            case containers.EXCEL:
                return containers.workbook_lines(
                    self.path, self.sheet, understood, self._note, progress
                )
            case containers.PARQUET:
                return containers.parquet_lines(self.path, progress)
        if self.encoding is None:
            self.encoding = files.detect_encoding(self.path)
            if self.encoding == "cp1252":
                self._note(
                    "It is not UTF-8, and was read as Windows-1252. If accents look wrong, save it "
                    "as UTF-8 or name its encoding with --encoding."
                )
        return files.read_lines(self.path, self.encoding, progress)

    def _paragraphs(self, layout: tables.Layout) -> Iterator[tables.Row]:
        """A passage is a paragraph or, in a file with no empty line between any two, a line."""
        runs = itertools.groupby(self._lines(layout), lambda line: bool(line.strip()))
        by_lines = len([*itertools.islice(filter(None, (filled for filled, _ in runs)), 2)]) < 2
        numbered, short = enumerate(self._lines(layout), 1), 0
        for key, run in itertools.groupby(
            numbered, lambda n: n[1].strip() and (n[0] if by_lines else 1)
        ):
            numbers, lines = zip(*run, strict=True)
            if len(split_sentences(text := " ".join(lines))) > 1:
                yield tables.Row(numbers[0], {"text": text})
            short += bool(key) and len(split_sentences(text)) < 2
        unit = "line" if by_lines else "paragraph"
        self._note(f"It was read as plain text, a passage a {unit}.")
        if short:
            self._note(f"{short:,} {unit}(s) of one sentence were left out.")

    def _labelled(self, rows: Iterator[tables.Row]) -> Iterator[tables.Row]:
        """PIQA and others keep their labels in a file beside the items."""
        beside = self.path.with_name(f"{self.path.name.partition('.')[0]}-labels.lst")
        if self.labels is None and not beside.is_file():
            yield from rows
            return
        path = self.labels or beside
        self._note(f"Its labels are from {path.name}.")
        labels = filter(str.strip, files.read_lines(path, files.detect_encoding(path)))
        for row, label in itertools.zip_longest(rows, labels):
            if row is None or label is None:
                raise FormatError(
                    f"{path.name} has {'more' if label else 'fewer'} labels than rows."
                )
            yield replace(row, fields=row.fields | {"label": label})

    def _sample(self, limit: int) -> set[int]:
        rows = (
            (str(position), position, record.source_id or record.premise)
            if isinstance(record, Pair)
            else (record.fingerprint, position, record.source)
            for position, record in enumerate(self._all())
        )
        with closing(scratch_database()) as scratch:
            scratch.execute("CREATE TABLE rows (key UNIQUE, position, source)")
            scratch.executemany("INSERT OR IGNORE INTO rows VALUES (?, ?, ?)", rows)
            chosen = scratch.execute(
                """SELECT position FROM rows ORDER BY
                    row_number() OVER (PARTITION BY source ORDER BY derive_seed(:seed, key)),
                    derive_seed(:seed, source)
                LIMIT :limit""",
                {"seed": self.seed, "limit": min(limit, 2**62)},
            )
            return {position for (position,) in chosen}
