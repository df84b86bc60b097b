"""What an audit found, and what that allows one to say."""

import csv
import io
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hellaswag.audit.cues import Cues
from hellaswag.audit.flags import PREDICTABLE, Direction
from hellaswag.audit.leakage import Leak
from hellaswag.datasets import Dataset
from hellaswag.formats.spreadsheets import inert
from hellaswag.stats import Z_95, Estimate


@dataclass(frozen=True)
class Outcome:
    name: str
    reads: str
    model: str  # empty for a linear probe
    accuracy: Estimate
    baseline: float
    z: float
    direction: Direction
    remedy: str
    hard_solved: Estimate | None = None

    @property
    def flagged(self) -> bool:
        return bool(self.direction)

    @property
    def unsettled(self) -> bool:
        """Short of a flag, yet too high to pass over in silence."""
        return not self.flagged and self.z >= Z_95 and self.accuracy.low > self.baseline

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        estimate: dict[str, Any] = fields.pop("accuracy")
        findings = {"flagged": self.flagged, "unsettled": self.unsettled}
        return fields | {"accuracy": estimate.pop("value")} | findings | estimate


@dataclass(frozen=True)
class Audit:
    """The arrays have an entry for each example of `tested`."""

    name: str
    tested: Dataset
    method: str
    probes: list[Outcome]
    cues: list[Cues]
    leaks: list[Leak]
    notes: list[str]
    hard: np.ndarray  # missed by the probes that read one side
    exploited: np.ndarray  # solved by a probe that is flagged
    predictability: np.ndarray

    @property
    def flagged(self) -> bool:
        return any(probe.flagged for probe in self.probes)

    @property
    def leaky(self) -> bool:
        return any(leak.count and leak.across_splits for leak in self.leaks)

    def hard_subset(self) -> Dataset:
        return self.tested.take(np.flatnonzero(self.hard))

    def affected(self) -> Dataset:
        """Predictable examples that a flagged probe solves, the most predictable first."""
        order = np.argsort(-self.predictability, kind="stable")
        return self.tested.take(
            order[(self.exploited & (self.predictability >= PREDICTABLE))[order]]
        )

    def verdict(self) -> list[str]:
        count, fired = len(self.probes), [probe for probe in self.probes if probe.flagged]
        lines = [f"{len(fired) or 'None'} of the {count} probes found a shortcut."]
        if fired:
            best = max(
                fired, key=lambda probe: round(abs(probe.accuracy.value - probe.baseline), 2)
            )
            lines.append(
                f"The strongest, {best.name}, reads {best.reads}, and scores {best.accuracy} "
                f"against a baseline of {best.baseline:.1%}."
            )
            telling = [(c.kind, cue) for c in self.cues for cue in c.by_z[:1] if cue.significant]
            if telling:
                kind, cue = max(telling, key=lambda found: found[1].z)
                lines.append(
                    f"Among {kind}, {' with '.join(map(repr, cue.words))} points to {cue.label} in "
                    f"{cue.share:.0%} of its {cue.count:,} uses."
                )
        lines += [
            f"Unsettled: {probe.name} scores {probe.accuracy} against {probe.baseline:.1%}. With "
            f"{count} probes that could be luck, and more examples would tell."
            for probe in self.probes
            if probe.unsettled
        ]
        if any(probe.direction == "below" for probe in fired):
            lines.append("A score below chance is a shortcut too: a model can avoid that answer.")
        lines += [f"{k.kind}: {k.count:,}." for k in self.leaks if k.count and k.across_splits]
        stronger = "" if any(probe.model for probe in self.probes) else ", and all were linear"
        lines.append(
            f"Only the shortcuts listed were looked for{stronger}. A stronger model may find more."
        )
        return lines

    def to_json(self) -> dict[str, Any]:
        tested = self.tested
        return {
            "name": self.name,
            "flagged": self.flagged,
            "leaky": self.leaky,
            "verdict": self.verdict(),
            "items": len(tested),
            "classes": list(tested.classes),
            "method": self.method,
            "notes": self.notes,
            "probes": [probe.to_json() for probe in self.probes],
            "hard": int(self.hard.sum()),
            "affected": len(self.affected()),
            "affected_examples": [
                {"id": e.id, "context": e.left, "options": e.options, "label": e.label}
                for e in self.affected().examples[:3]
            ],
            "predictable": int((self.predictability >= PREDICTABLE).sum()),
            "predictability": np.histogram(self.predictability, 8, (0, 1))[0].tolist(),
            "cues": [asdict(cues) for cues in self.cues],
            "leaks": [asdict(leak) for leak in self.leaks],
        }

    def to_csv(self) -> str:
        """A row for each example."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["ind", "split", "predictability", "hard", "solved_by_a_shortcut"])
        columns = self.predictability.round(3), self.hard * 1, self.exploited * 1
        for example, *figures in zip(self.tested.examples, *columns, strict=True):
            writer.writerow([inert(example.id), inert(example.split), *figures])
        return text.getvalue()
