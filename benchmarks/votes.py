"""Aggregation and early stopping on real crowd votes, beside majorities and crowd-kit."""

import csv
import json
import subprocess
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parent.parent)

import numpy as np

from benchmarks.common import Result, parser, report, yardstick
from hellaswag.formats.votes import read_votes
from hellaswag.votes.aggregation import Stopping, Votes, aggregate

SHUFFLES = 5
_CROWD_KIT = """
import json, sys, pandas
from crowdkit.aggregation import DawidSkene
votes = pandas.read_csv(sys.argv[1], dtype=str).rename(columns={"item": "task"})
print(json.dumps(DawidSkene(n_iter=100).fit_predict(votes).to_dict()))
"""


def measure(folder: Path) -> dict[str, float]:
    file = read_votes(folder / "votes.csv")
    with (folder / "truth.csv").open() as lines:
        truth = {row["item"]: row["truth"] for row in csv.DictReader(lines)}
    known = np.array([item in truth for item in file.items])
    right = np.array([truth.get(item) for item in file.items])[:, None] == np.array(file.labels)

    def accuracy(labels: np.ndarray) -> float:
        return float(100 * right[np.arange(len(right)), labels][known].mean())

    def majority(votes: Votes) -> float:
        """A tie is shared."""
        leaders = votes.counts() == votes.counts().max(1, keepdims=True)
        return float(100 * ((leaders & right).sum(1) / leaders.sum(1))[known].mean())

    python = yardstick("crowd-kit==1.4.2") / "python"
    theirs = json.loads(subprocess.check_output([python, "-c", _CROWD_KIT, folder / "votes.csv"]))
    replays = []
    for seed in range(SHUFFLES):
        votes = file.votes.where(np.random.default_rng(seed).permutation(len(file.votes.items)))
        five, stopped = votes.where(votes.turns() < 5), aggregate(votes, stopping=Stopping())
        asked = len(five.items) / len(file.items)
        replays.append([majority(five), asked, accuracy(stopped.labels), stopped.votes.mean()])
    names = ("Majority of five", "its votes", "Early stopping", "our votes")
    return {
        "Majority": majority(file.votes),
        "crowd-kit": accuracy(np.array([file.labels.index(theirs[item]) for item in file.items])),
        "All votes": accuracy(aggregate(file.votes).labels),
    } | dict(zip(names, np.mean(replays, 0).tolist(), strict=True))


def main() -> None:
    arguments = parser(__doc__).parse_args()
    folders = sorted(path.parent for path in arguments.data.glob("votes/*/votes.csv"))
    if not folders:
        sys.exit(f"{arguments.data} holds no votes/NAME/votes.csv.")
    rows = {folder.name: measure(folder) for folder in folders}
    names = list(rows[folders[0].name])
    mean = rows["Mean"] = {n: float(np.mean([row[n] for row in rows.values()])) for n in names}
    print(f"| Set | {' | '.join(names)} |\n|---{'|---' * len(names)}|")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.2f}' for value in row.values())} |")
    ours, stopped, votes = mean["All votes"], mean["Early stopping"], mean["our votes"]
    results = [
        Result("All votes", f"{ours:.2f}%", "84.1%", ours >= 84.1),
        Result("crowd-kit", f"{mean['crowd-kit']:.2f}%", "no higher", ours >= mean["crowd-kit"]),
        Result("Early stopping", f"{stopped:.2f}%", "82.5%", stopped >= 82.5),
        Result("Its votes an item", f"{votes:.2f}", "at most 3.0", votes <= 3),
    ]
    print()
    report(results, arguments.check)


if __name__ == "__main__":
    main()
