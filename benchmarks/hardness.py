"""How soon `quick` makes judges score as low as 15 rounds of the published procedure do."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmarks.common import Result, note
from hellaswag.filtering.cases import Case
from hellaswag.filtering.in_memory import run_rounds
from hellaswag.filtering.judges import describe, judge
from hellaswag.formats.reading import Reader
from hellaswag.neural import devices
from hellaswag.neural.embedding import embed_pools
from hellaswag.neural.generator import Generator
from hellaswag.presets import PAPER, QUICK
from hellaswag.screening import Prompt, screen
from hellaswag.settings import Encoder, Stage, Training

# A plain float32 cross-encoder for the published three epochs, at a rate that suits MiniLM.
_ENCODER = Encoder(QUICK.filtering.encoder.model, Training(3, 32, (5e-5, 2e-4)), 128, fast=False)
BASELINE = replace(PAPER.filtering, stages=(Stage(("transformer",), 15, 5),), encoder=_ENCODER)
# The two sides run hours apart, so on a CPU a busy spell must not count against either.
_clock = time.perf_counter if devices.best_device().type == "cuda" else time.process_time


def _write_pools(prompts: Sequence[Prompt]) -> Iterator[tuple[Prompt, list[str]]]:
    """The prompts come from different sources, so alternate ones make two folds."""
    settings = QUICK.generation
    for fold in (0, 1):
        note(f"Writing the pools of fold {fold + 1} of 2.")
        learner = Generator.load(settings.model)
        learner.narrow(prompt.passage for prompt in prompts)
        weights = learner.fine_tune(prompts[1 - fold :: 2], settings.training, fold)
        generator = Generator.load(settings.model, weights=weights)
        drafts = generator.draft(prompts[fold::2], settings.drafts, settings.top_p, fold)
        yield from (
            (p, screen(p, texts)) for p, texts in zip(prompts[fold::2], drafts, strict=True)
        )


def _cases(prompts: Sequence[Prompt], cache: Path | None) -> list[Case]:
    if cache and cache.exists():
        pools = [
            (Prompt(r.context, r.endings[0], r.category), list(r.candidates)) for r in Reader(cache)
        ][: len(prompts)]
    else:
        pools = list(_write_pools(prompts))
        if cache:
            rows = (
                {
                    "context": p.context,
                    "ending": p.true_ending,
                    "category": p.category,
                    "candidates": pool,
                }
                for p, pool in pools
            )
            cache.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [Case(key, str(key), prompt, pool) for key, (prompt, pool) in enumerate(pools)]


def _judged(label: str, cases: Sequence[Case]) -> float:
    """The mean of the preset's judges."""
    by_key = {case.key: case for case in cases}
    sources = {case.key: case.source for case in cases}
    scores = []
    for settings in QUICK.judges:
        estimate = judge(settings, sources, lambda keys: (by_key[key] for key in keys), 0)
        note(f"{label}, {len(cases)} items: {describe(settings)}: {estimate}")
        scores.append(estimate.value)
    return fmean(scores)


def _quick_stages(cases: list[Case]) -> Iterator[tuple[list[Case], float]]:
    """The cases after each stage, and that stage's seconds, with embedding counted in the first."""
    settings, total = QUICK.filtering, len(cases)
    for stage in settings.stages:
        started = _clock()
        if not cases[0].vectors:
            embedded = embed_pools(settings.frozen, [(c.prompt, c.candidates) for c in cases])
            cases = [
                replace(case, vectors=vectors, barred=frozenset(paraphrases))
                for case, (vectors, paraphrases) in zip(cases, embedded, strict=True)
            ]
        room = 1 - total * (1 - stage.set_aside) / len(cases)
        *_, last = run_rounds(cases, replace(settings, stages=(replace(stage, set_aside=room),)))
        cases = last.cases
        yield cases, _clock() - started


def time_to_hardness(prompts: Sequence[Prompt], cache: Path | None) -> Result:
    cases = _cases(prompts, cache)
    started = _clock()
    for number, last in enumerate(run_rounds(cases, BASELINE), 1):
        filtered, baseline = last.cases, _clock() - started
        note(f"The baseline's round {number} ended after {baseline:.0f} s.")
    goal, ours, reached = _judged("Baseline", filtered), 0.0, 1.0
    for number, (filtered, seconds) in enumerate(_quick_stages(cases), 1):
        ours += seconds
        reached = _judged(f"Stage {number}, after {ours:.0f} s", filtered)
        if reached <= goal:
            break
    return Result(
        f"Seconds until the judges score as low, on {len(cases):,} items",
        f"{ours:.0f} (judges {reached:.1%}) against {baseline:.0f} ({goal:.1%}): "
        f"{baseline / ours:.1f}x",
        "10x",
        reached <= goal and baseline >= 10 * ours,
    )
