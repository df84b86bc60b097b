"""Synthetic text with a planted shortcut: most generated endings contain the word "oddly"."""

import csv
import random

from hellaswag.filtering.cases import Case
from hellaswag.screening import Prompt, screen

WORDS = """
    man woman child dog cook rider team crowd opens lifts drops paints washes folds throws carries
    door box rope wall ball plate boat chair red heavy small wet old round quiet long near under
    behind beside
""".split()  # noqa: SIM905
TELL = "oddly"


def sentence(rng, *extra):
    return " ".join([*rng.sample(WORDS, rng.randint(6, 8)), *extra]).capitalize() + "."


def drafts(rng, count):
    return [sentence(rng, *([TELL] if rng.random() < 0.6 else [])) for _ in range(count)]


def rows(count, per_source=1, categories=10, seed=0):
    rng = random.Random(seed)
    return [
        {
            "source_id": f"source-{seed}-{number // per_source}",
            "category": f"Topic {number // per_source % categories}",
            "context": sentence(rng),
            "ending": sentence(rng),
        }
        for number in range(count)
    ]


def write_csv(path, table):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(table[0]))
        writer.writeheader()
        writer.writerows(table)
    return path


def cases(count, candidates=30, per_source=1):
    rng = random.Random(1)
    made = []
    for key, row in enumerate(rows(count, per_source)):
        prompt = Prompt(row["context"], row["ending"], row["category"])
        made.append(Case(key, row["source_id"], prompt, screen(prompt, drafts(rng, candidates))))
    return made
