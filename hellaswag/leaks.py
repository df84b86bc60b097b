"""True endings that can be read in another item's context."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hellaswag.text import words


class Exposure(NamedTuple):
    context: str
    true_ending: str
    guarded: bool  # validation and test items; a training item's answer is public anyway


def find_leaks(items: Sequence[Exposure]) -> set[int]:
    """Guarded items to leave out, so that no guarded ending stands in another kept context.

    Case and punctuation are ignored.
    """
    by_opening: defaultdict[tuple[str, ...], list[tuple[int, list[str]]]] = defaultdict(list)
    for index, item in enumerate(items):
        if item.guarded and (ending := words(item.true_ending)):
            by_opening[tuple(ending[:4])].append((index, ending))
    lengths = {len(opening) for opening in by_opening}
    holders: defaultdict[int, set[int]] = defaultdict(set)
    for holder, item in enumerate(items):
        context = words(item.context)
        for opening, start in {
            (tuple(context[i : i + n]), i) for i in range(len(context)) for n in lengths
        }:
            for index, ending in by_opening.get(opening, ()):
                if index != holder and context[start : start + len(ending)] == ending:
                    holders[index].add(holder)
    # Backwards: a later item holds an earlier one's ending, and leaving it out can save that one.
    leaks: set[int] = set()
    for index in sorted(holders, reverse=True):
        if holders[index] - leaks:
            leaks.add(index)
    return leaks
