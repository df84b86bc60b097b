"""Read a file, or an exported release, for an audit or an evaluation."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from hellaswag.datasets import Dataset, Example
from hellaswag.errors import FormatError
from hellaswag.formats.pairs import Pair
from hellaswag.formats.predictions import read_predictions
from hellaswag.formats.reading import Reader
from hellaswag.formats.records import Record
from hellaswag.formats.release import TEST_LABELS
from hellaswag.seeds import derive_seed
from hellaswag.splits import SHARES, TEST, VALIDATION

MOST_CLASSES = 20
_ZERO_SHOT = {"zeroshot": True, "indomain": False}
_SPLITS = {"val": VALIDATION, "valid": VALIDATION, "dev": VALIDATION}


def read_dataset(
    path: Path | str,
    *,
    name: str = "",
    limit: int | None = None,
    note: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> Dataset:
    """A folder is read as a release, with its private test labels if they are there.

    `options` are those of `Reader`.
    """
    path = Path(path)
    name = name or path.resolve().name
    if path.is_dir():
        return _release(path, name, limit)
    reader = Reader(path, name, limit=limit, **options)
    rows = list(reader.items_or_pairs())
    for text in reader.notes:
        note(text)
    pairs = [row for row in rows if isinstance(row, Pair)]
    items = [row for row in rows if isinstance(row, Record)]
    if pairs and items:
        raise FormatError(f"{name} mixes multiple-choice items with entailment pairs.")
    dataset = _of_pairs(name, pairs) if pairs else Dataset(name, [*map(_of_item, items)])
    if (alone := next((n for n, i in enumerate(items, 1) if len(i.endings) < 2), None)) is not None:
        raise FormatError(
            f"{name}: item {alone} has no wrong ending. Build it first, or name a benchmark."
        )
    ids = Counter((example.split, example.id) for example in dataset.examples)
    if max(ids.values()) == 1 and all(example.id for example in dataset.examples):
        return dataset
    if any(example.id for example in dataset.examples):
        note(f"{name}: some ids are missing or repeated, so examples go by their place, from 0.")
    placed = zip(reader.positions(), dataset.examples, strict=False)
    return dataset.having(replace(example, id=str(place)) for place, example in placed)


def _split(name: str) -> str:
    return _SPLITS.get(name.lower(), name.lower())


def domain_of(domain: str, source: str) -> str:
    """HellaSwag gives it in the source's id, as in 'activitynet~v_123'."""
    return domain or (source.partition("~")[0] if "~" in source else "")


def _of_item(item: Record) -> Example:
    if item.true_first:
        true, *endings = item.endings
        endings.insert(place := derive_seed(item.context, true) % len(item.endings), true)
        item = replace(item, endings=tuple(endings), label=place)
    return Example(
        *(item.id, item.context, item.endings, item.label, item.source_id, item.opening),
        *(item.category, domain_of(item.domain, item.source_id), _split(item.split)),
        _ZERO_SHOT.get(item.split_type.lower()),
    )


def dataset_of_rows(
    name: str, rows: Iterable[Mapping[str, Any]], domains: Mapping[int, str] = {}
) -> Dataset:
    """Of a release's own rows. HellaSwag's layout has no field for their domains."""
    examples = [
        Example(
            *(str(row["ind"]), row["ctx_a"], tuple(row["endings"]), row["label"], row["source_id"]),
            opening=row["ctx_b"],
            category=row["activity_label"],
            domain=domain_of(domains.get(row["ind"], ""), row["source_id"]),
            split=_split(row["split"]),
            zero_shot=_ZERO_SHOT[row["split_type"]],
        )
        for row in rows
    ]
    return Dataset(name, examples)


def _of_pairs(name: str, pairs: list[Pair]) -> Dataset:
    classes = sorted({pair.label for pair in pairs if pair.label is not None})
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise FormatError(
            f"{name} has {len(classes)} different label(s), and pairs need 2 to {MOST_CLASSES}."
        )
    examples = [
        Example(
            *(p.id, p.premise, (p.hypothesis,)),
            None if p.label is None else classes.index(p.label),
            p.source_id,
            category=p.category,
            domain=p.domain,
            split=_split(p.split),
        )
        for p in pairs
    ]
    return Dataset(name, examples, tuple(classes))


def _release(folder: Path, name: str, limit: int | None) -> Dataset:
    paths = {split: folder / "data" / f"{split}.jsonl" for split in SHARES}
    examples: list[Example] = []
    for split, path in paths.items():
        if not (path.is_file() and path.stat().st_size):
            continue
        part = read_dataset(path)
        if split == TEST and (folder / TEST_LABELS).is_file():
            keys = read_predictions(folder / TEST_LABELS, part)
            part = part.having(
                replace(e, label=k) for e, k in zip(part.examples, keys, strict=True)
            )
        examples += (replace(example, split=split) for example in part.examples[:limit])
    if not examples:
        raise FormatError(f"{name} is a folder, but not a release: it has no data/train.jsonl.")
    return Dataset(name, examples)
