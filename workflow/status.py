"""Where a project stands. The project page and the commands show the same summary."""

from dataclasses import asdict, dataclass
from typing import Any

from annotation.figures import Figures
from corpus.models import Project
from filtering.models import Round, Run
from filtering.preflight import size_warning
from hellaswag.findings import Finding
from workflow.counts import Counts, exact_counts
from workflow.models import Study
from workflow.studies import HumanAccuracy, human_accuracy


@dataclass(frozen=True)
class Status:
    project: Project
    states: dict[str, int]
    reasons: dict[str, int]
    run: Run | None  # the latest filtering run, finished or not
    rounds: list[Round]
    retrainings: list[Run]
    validation: Figures
    studies: list[HumanAccuracy]

    @property
    def items(self) -> int:
        return sum(self.states.values())

    @property
    def findings(self) -> list[Finding]:
        return self.run.findings if self.run else []

    @property
    def warning(self) -> str:
        return size_warning(self.run.items) if self.run else ""

    def to_json(self) -> dict[str, Any]:
        return {
            "project": self.project.slug,
            "simulated": self.project.simulated,
            "items": self.items,
            "states": self.states,
            "reasons": self.reasons,
            "rounds": [
                {
                    "round": round_.number,
                    "accuracy": round_.headline[1].value,
                    "low": round_.headline[1].low,
                    "high": round_.headline[1].high,
                    "discriminators": round_.scores,
                    "swaps": round_.swaps,
                    "set_aside": round_.set_aside,
                    "seconds": round_.seconds,
                }
                for round_ in self.rounds
            ],
            "judges": [asdict(finding) | {"reading": finding.reading} for finding in self.findings],
            "validation": asdict(self.validation),
            "human_accuracy": [asdict(study) for study in self.studies],
            "retrainings": [
                {"trained_on": run.items}
                | {key: run.summary[key] for key in ("comparison", "swaps", "lineups_changed")}
                for run in self.retrainings
            ],
        }


def project_status(project: Project, counts: Counts | None = None) -> Status:
    runs = project.runs.order_by("pk")
    run = runs.filter(kind=Run.Kind.FILTER).last()
    counts = counts or exact_counts(project)
    studies = Study.objects.filter(release__project=project)
    return Status(
        project,
        counts.states,
        counts.reasons,
        run,
        list(run.rounds.all()) if run else [],
        list(runs.filter(kind=Run.Kind.RETRAIN).exclude(finished_at=None)),
        counts.validation,
        [
            human_accuracy(s)
            for s in studies.select_related("release", "campaign__project").order_by("pk")
        ],
    )
