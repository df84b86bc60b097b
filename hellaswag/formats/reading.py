"""Read a user's file of items."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hellaswag.errors import FormatError
from hellaswag.formats import files, pairs, records, tables
from hellaswag.formats.pairs import Pair
from hellaswag.formats.records import Record
from hellaswag.seeds import derive_seed

_LAYOUT = tables.Layout(
    lambda names: records.is_header(names) or pairs.is_header(names),
    "the columns 'context' and 'ending', or 'text' for whole passages, or 'premise' and "
    "'hypothesis'",
    pairs.unnamed_columns,
)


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
    notes: list[str] = field(default_factory=list, init=False)
    skipped: list[str] = field(default_factory=list, init=False)
    _chosen: set[int] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self.path = Path(self.path)
        self.name = self.name or self.path.name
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
        try:
            if self.limit is not None and self._chosen is None:
                self._chosen = self._sample(self.limit)
            for position, record in enumerate(self._all()):
                if self._chosen is None or position in self._chosen:
                    yield record
        except FormatError as error:
            raise FormatError(f"{self.name}: {error}") from None

    def _all(self) -> Iterator[Record | Pair]:
        if self.encoding is None:
            self.encoding = files.detect_encoding(self.path)
            if self.encoding == "cp1252":
                self.notes.append(
                    f"{self.name} is not UTF-8, and was read as Windows-1252. If accents look "
                    "wrong, save it as UTF-8 or name its encoding with --encoding."
                )
        self.skipped, count = [], 0
        for row in tables.read_rows(files.read_lines(self.path, self.encoding), _LAYOUT):
            try:
                if row.problem:
                    raise FormatError(row.problem)
                parsed: Sequence[Record | Pair] = (
                    [pairs.parse(row.fields)]
                    if pairs.is_header(set(row.fields))
                    else records.parse(row.fields, self.ending_sentences)
                )
            except FormatError as error:
                if not self.skip_bad_rows:
                    raise FormatError(f"Line {row.line}: {error}.") from None
                self.skipped.append(f"Line {row.line}: {error}.")
                continue
            count += len(parsed)
            yield from parsed
        if not count:
            raise FormatError(" ".join(["The file holds no items.", *self.skipped[:1]]))

    def _sample(self, limit: int) -> set[int]:
        distinct: dict[str, tuple[int, str]] = {}
        for position, record in enumerate(self._all()):
            if isinstance(record, Pair):
                distinct[str(position)] = position, record.source_id or record.premise
            else:
                distinct.setdefault(record.fingerprint, (position, record.source))
        turns: Counter[str] = Counter()
        ranked = []
        for fingerprint in sorted(distinct, key=lambda key: derive_seed(self.seed, key)):
            position, source = distinct[fingerprint]
            turns[source] += 1
            ranked.append((turns[source], derive_seed(self.seed, source), position))
        return {position for *_, position in sorted(ranked)[:limit]}
