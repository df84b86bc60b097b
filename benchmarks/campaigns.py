"""Items that are ready for people, made from real text with no model."""

import json
import random
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.common import real_prompts

if TYPE_CHECKING:
    from corpus.models import Project

WRONG = 14  # five shown, and reserves


def rows(data: Path, count: int, seed: int = 0) -> list[dict[str, Any]]:
    """Other items' true endings stand in for generated ones. Each item is its own source."""
    prompts = list({p.context: p for p in real_prompts(data, 2 * count)}.values())
    rng, made = random.Random(seed), []
    for number in range(count):
        prompt = prompts[number % len(prompts)]
        others = {other.true_ending: None for other in rng.sample(prompts, 2 * WRONG)}
        others.pop(prompt.true_ending, None)
        made.append(
            {
                "ctx": prompt.context + (f" ({number})" if number >= len(prompts) else ""),
                "endings": [prompt.true_ending, *list(others)[:WRONG]],
                "label": 0,
                "activity_label": prompt.category,
                "source_id": str(number),
            }
        )
    return made


def imported(name: str, table: list[dict[str, Any]], seed: int = 0) -> "Project":
    from hellaswag.formats.reading import Reader
    from workflow.builds import import_file

    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in table)
        file.flush()
        return import_file(name, Reader(Path(file.name)), seed)[0]
