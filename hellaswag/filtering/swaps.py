"""Swapping easy wrong endings for hard ones.

An assigned ending is *easy* when a discriminator in use scores it below the true ending. A
candidate is *hard* when all those in use score it above. With one discriminator, this is the rule
of Zellers et al. (2019). An item that is solved, and has no hard candidate, makes do with one that
fools those which solve it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hellaswag import stats
from hellaswag.filtering.cases import RESERVES, Case
from hellaswag.filtering.measuring import Marks
from hellaswag.filtering.panel import Panel
from hellaswag.seeds import derive_rng
from hellaswag.settings import Filtering

FIRST_WAVE = 4  # candidates scored for an item before asking whether it needs more
MOST_TRIED = 128  # for an item in one round, unless the procedure is the published one
ONE_SWAP_ABOVE, TWO_SWAPS_ABOVE = 0.525, 0.575  # pairwise accuracy, as published
GAIN = 4.0  # times the lead over chance, gives the share of held-out items that take part


@dataclass(frozen=True)
class Plan:
    """How much one round may swap."""

    limit: int  # swaps an item
    in_use: tuple[str, ...]
    rate: float = 1.0  # the share of held-out items that take part


def plan_swaps(marks: Mapping[str, Marks], settings: Filtering) -> Plan:
    pairwise = max(mark.pairwise_accuracy for mark in marks.values())
    if settings.published:
        return Plan(
            0 if pairwise <= ONE_SWAP_ABOVE else 1 if pairwise <= TWO_SWAPS_ABOVE else 2,
            tuple(marks),
        )
    # Fooling a discriminator that is already at chance would push it below, which is a shortcut
    # too. So it rests, and swaps thin out as the others approach chance.
    leads = {name: mark.accuracy.value - stats.CHANCE for name, mark in marks.items()}
    in_use = tuple(name for name, lead in leads.items() if lead > 0)
    if max(leads.values()) <= 0:
        return Plan(0, ())
    return Plan(
        2 if pairwise > TWO_SWAPS_ABOVE else 1, in_use, min(1.0, GAIN * max(leads.values()))
    )


@dataclass(frozen=True)
class Change:
    case: Case  # with its new lineup
    swaps: int
    after: dict[str, float]  # four-way credit on the new lineup, which flatters the round
    # Whether the item had an easy ending and no hard candidate. None: it took no part.
    exhausted: bool | None
    margins: dict[str, list[float]]  # each wrong ending's score, less the true ending's


@dataclass
class _Sheet:
    """One case's scores, each as a margin over the true ending's."""

    case: Case
    rng: np.random.Generator
    true: dict[str, float] = field(default_factory=dict)
    margins: dict[str, dict[int, float]] = field(default_factory=dict)

    def fools(self, position: int, names: Sequence[str]) -> bool:
        return all(self.margins[name].get(position, 0.0) > 0 for name in names)

    def easy(self, names: Sequence[str]) -> list[int]:
        return [p for p in self.case.wrong if any(self.margins[name][p] < 0 for name in names)]

    def solvers(self, wrong: Sequence[int], names: Sequence[str]) -> int:
        """How many discriminators would pick the true ending among these."""
        return sum(all(self.margins[name][p] < 0 for p in wrong) for name in names)

    def hard(self, names: Sequence[str]) -> list[int]:
        scored = self.margins[names[-1]]
        return [p for p in scored if p not in self.case.wrong and self.fools(p, names)]

    def is_stuck(self, names: Sequence[str]) -> bool:
        return bool(self.solvers(self.case.wrong, names)) and not self.hard(names)

    def hardness(self, position: int, names: Sequence[str]) -> tuple[int, float]:
        """How many discriminators it is known to fool, then its worst known margin."""
        known = [self.margins[name][position] for name in names if position in self.margins[name]]
        return sum(margin > 0 for margin in known), min(known, default=0.0)


def _open_sheets(panel: Panel, cases: Sequence[Case], seed: int) -> list[_Sheet]:
    sheets = [_Sheet(case, derive_rng(seed, "swap", case.key)) for case in cases]
    questions = [case.question(case.wrong) for case in cases]
    for name, discriminator in panel.items():
        for sheet, scores in zip(sheets, discriminator.score(questions), strict=True):
            sheet.true[name] = float(scores[0])
            margins = (scores[1:] - scores[0]).tolist()
            sheet.margins[name] = dict(zip(sheet.case.wrong, margins, strict=True))
    return sheets


def _score(panel: Panel, name: str, requests: Sequence[tuple[_Sheet, list[int]]]) -> None:
    requests = [(sheet, positions) for sheet, positions in requests if positions]
    questions = [sheet.case.question(positions, with_true=False) for sheet, positions in requests]
    for (sheet, positions), scores in zip(requests, panel[name].score(questions), strict=True):
        sheet.margins[name].update(
            zip(positions, (scores - sheet.true[name]).tolist(), strict=True)
        )


def _search(panel: Panel, plan: Plan, sheets: Sequence[_Sheet], *, everything: bool) -> None:
    """Score random candidates in growing waves, until each item has the hard ones that it needs."""
    searches = []
    for sheet in sheets:
        queue = sheet.rng.permutation(sheet.case.unassigned()).tolist()
        needed = len(queue) if everything else min(plan.limit, len(sheet.easy(plan.in_use)))
        searches.append((sheet, queue if everything else queue[:MOST_TRIED], needed))
    size = max((len(queue) for _, queue, _ in searches), default=0) if everything else FIRST_WAVE
    while searches := [
        (sheet, queue, needed) for sheet, queue, needed in searches if queue and needed > 0
    ]:
        waves = [(sheet, queue[:size]) for sheet, queue, _ in searches]
        for name in plan.in_use:
            _score(panel, name, waves)
            waves = [(sheet, [p for p in wave if sheet.fools(p, [name])]) for sheet, wave in waves]
        searches = [
            (sheet, queue[size:], needed - len(sheet.case.varied(hard, needed, sheet.case.wrong)))
            for (sheet, queue, needed), (_, hard) in zip(searches, waves, strict=True)
        ]
        size *= 2


def _draw(sheet: _Sheet, positions: list[int], names: Sequence[str], sign: int) -> list[int]:
    """A random order, weighted by exp(sign * logit). Gumbel noise draws without replacement."""
    logits = np.array([sign * sheet.hardness(position, names)[1] for position in positions])
    order = np.argsort(-(logits + sheet.rng.gumbel(size=len(positions))))
    return [positions[index] for index in order]


def _ranked_reserves(sheet: _Sheet, case: Case, names: Sequence[str]) -> tuple[int, ...]:
    """Hardest first. An earlier reserve that was not scored comes after those that fool all."""
    available = set(case.unassigned())
    scored = sorted(sheet.margins[names[0]], key=lambda p: sheet.hardness(p, names), reverse=True)
    hard = [p for p in scored if sheet.fools(p, names)]
    unscored = [p for p in case.reserves if p not in sheet.margins[names[0]]]
    ranked = (p for p in dict.fromkeys([*hard, *unscored, *scored]) if p in available)
    return tuple(case.varied(ranked, RESERVES, case.wrong))


def swap(
    panel: Panel, plan: Plan, cases: Sequence[Case], settings: Filtering, seed: int
) -> list[Change]:
    """One round's changes to held-out cases."""
    sheets = _open_sheets(panel, cases, seed)
    taking_part = [sheet.rng.random() < plan.rate and bool(plan.in_use) for sheet in sheets]
    chosen = [sheet for sheet, takes in zip(sheets, taking_part, strict=True) if takes]
    _search(panel, plan, chosen, everything=settings.published)
    stuck = [s for s in chosen if not settings.published and s.is_stuck(plan.in_use)]
    for name in plan.in_use:  # the search stopped at the first that a candidate did not fool
        tried = ((sheet, sheet.margins[plan.in_use[0]]) for sheet in stuck)
        _score(panel, name, [(s, [p for p in ps if p not in s.margins[name]]) for s, ps in tried])
    outcomes = [
        _swap_one(sheet, plan, settings) if takes else (sheet.case, None)
        for sheet, takes in zip(sheets, taking_part, strict=True)
    ]
    pairs = [(sheet, case) for sheet, (case, _) in zip(sheets, outcomes, strict=True)]
    for name in panel:  # a resting discriminator has not seen the newcomers
        _score(
            panel, name, [(s, [p for p in c.wrong if p not in s.margins[name]]) for s, c in pairs]
        )
    changes = []
    for sheet, (case, exhausted) in zip(sheets, outcomes, strict=True):
        margins = {name: [known[p] for p in case.wrong] for name, known in sheet.margins.items()}
        after = {name: stats.four_way([0.0, *row]) for name, row in margins.items()}
        swaps = len(set(case.wrong) - set(sheet.case.wrong))
        changes.append(Change(case, swaps, after, exhausted, margins))
    return changes


def _swap_one(sheet: _Sheet, plan: Plan, settings: Filtering) -> tuple[Case, bool]:
    case, names, sign = sheet.case, plan.in_use, int(settings.weighted)
    easy = _draw(sheet, sheet.easy(names), names, -sign)
    hard = _draw(sheet, sheet.hard(names), names, sign)
    count = min(plan.limit, len(easy))
    newcomers = hard[:count] if settings.published else case.varied(hard, count, case.wrong)
    replacements = dict(zip(easy, newcomers, strict=False))
    stuck = sheet.is_stuck(names)
    if stuck and not settings.published:
        replacements = _make_do(sheet, names)
    if easy or settings.published:
        case = replace(case, wrong=tuple(replacements.get(p, p) for p in case.wrong))
        case = replace(case, reserves=_ranked_reserves(sheet, case, names))
    return case, stuck and bool(sheet.solvers(case.wrong, names))


def _make_do(sheet: _Sheet, names: Sequence[str]) -> dict[int, int]:
    """The hardest candidate for the easiest ending, if fewer discriminators then solve the item."""
    wrong = sheet.case.wrong
    easiest, *staying = sorted(wrong, key=lambda p: sheet.hardness(p, names))
    tried = (p for p in sheet.margins[names[0]] if p not in wrong)
    for position in sorted(tried, key=lambda p: sheet.hardness(p, names), reverse=True):
        fewer = sheet.solvers([position, *staying], names) < sheet.solvers(wrong, names)
        if fewer and not sheet.case.resembles(position, staying):
            return {easiest: position}
    return {}


def rank_reserves(panel: Panel, cases: Sequence[Case], seed: int) -> list[Case]:
    """Choose and order each case's reserves anew, leaving its wrong endings as they are."""
    sheets = _open_sheets(panel, cases, seed)
    requests = []
    for sheet in sheets:
        unassigned = sheet.case.unassigned()
        others = sheet.rng.permutation(unassigned).tolist()[:MOST_TRIED]
        requests.append((sheet, sorted({*sheet.case.reserves, *others}.intersection(unassigned))))
    for name in panel:
        _score(panel, name, requests)
    return [
        replace(sheet.case, reserves=_ranked_reserves(sheet, sheet.case, list(panel)))
        for sheet in sheets
    ]
