"""Splits and folds. All go by source, since items of one source give each other away."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from hellaswag.seeds import derive_seed

TRAIN, VALIDATION, TEST = "train", "validation", "test"
SHARES = {TRAIN: 0.70, VALIDATION: 0.15, TEST: 0.15}
FEWEST_CATEGORIES = 5  # with fewer, holding two out would leave training too narrow


@dataclass
class Splits:
    sources: dict[str, str] = field(default_factory=dict)  # source -> split
    held_out: dict[str, str] = field(default_factory=dict)  # zero-shot category -> split


def assign_splits(
    new: Mapping[tuple[str, str], int],
    old: Mapping[tuple[str, str], int],
    before: Splits,
    seed: int,
) -> Splits:
    """Extend `before` to new items, counted like the old ones by (source, category).

    Nothing already placed moves. About half of validation and of test is made of whole categories
    that training never sees.
    """
    sizes: Counter[str] = Counter()
    members: defaultdict[str, set[str]] = defaultdict(set)
    for (source, category), count in [*old.items(), *new.items()]:
        sizes[source] += count
        members[category].add(source)
    total = sizes.total()
    splits = Splits(dict(before.sources), dict(before.held_out))

    def hold(category: str, split: str) -> None:
        splits.held_out[category] = split
        for source in members[category]:
            splits.sources.setdefault(source, split)

    for category, split in sorted(before.held_out.items()):
        hold(category, split)
    members.pop("", None)
    if len(members) >= FEWEST_CATEGORIES:
        fresh = _shuffled(members.keys() - {category for _, category in old}, seed)
        for split in (VALIDATION, TEST):
            taken = {
                s for c, place in splits.held_out.items() if place == split for s in members[c]
            }
            size, wanted = sum(sizes[source] for source in taken), total * SHARES[split] / 2
            for category in fresh:
                if category in splits.held_out or any(
                    s in splits.sources for s in members[category]
                ):
                    continue
                extra = sum(sizes[source] for source in members[category])
                closer = abs(size + extra - wanted) < abs(size - wanted)
                # Even a large first category is better than no zero-shot part at all.
                if closer or (size == 0 and extra <= total * 1.5 * SHARES[split]):
                    hold(category, split)
                    size += extra
    filled = Counter[str]()
    for source, split in splits.sources.items():
        filled[split] += sizes[source]
    for source in _shuffled(sizes.keys() - splits.sources.keys(), seed):
        split = min(SHARES, key=lambda name: (filled[name] + sizes[source] / 2) / SHARES[name])
        splits.sources[source] = split
        filled[split] += sizes[source]
    return splits


def assign_folds(sources: Iterable[str], folds: int, seed: int) -> dict[str, int]:
    """A fold for each source, given once for each of its items. Folds come out near equal."""
    sizes = Counter(sources)
    filled, assigned = [0] * folds, {}
    for source in _shuffled(sizes, seed):
        fold = assigned[source] = filled.index(min(filled))
        filled[fold] += sizes[source]
    return assigned


def _shuffled(names: Iterable[str], seed: int) -> list[str]:
    return sorted(names, key=lambda name: derive_seed(seed, name))
