"""The job that has fresh judges try a set of lineups, and unfiltered endings for comparison."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from filtering.cases import case_loader, sources_of
from hellaswag.filtering import judges
from hellaswag.settings import Settings
from jobs.models import Queue
from jobs.steps import Child, Commit, Context, Next, job_kind


def judge_job(
    project_id: int, settings: Settings, pins: Sequence[Sequence[Any]], seed: int
) -> Child:
    """Its result holds `judges`: a `Finding`, as JSON, for each judge."""
    params = {"project": project_id, "settings": settings.to_json(), "pins": list(pins)}
    return Child("judge", params, seed)


@job_kind("judge", "Check with fresh judges", Queue.CPU)
def judge_all(context: Context) -> Commit:
    panel = Settings.from_json(context.params["settings"]).judges
    if context.job.step == 0:
        # One seed, so that both conditions share their folds and their starting weights.
        trials = [
            Child("trial", {"judge": index, "filtered": filtered}, context.seed)
            for index in range(len(panel))
            for filtered in (True, False)
        ]
        return lambda: Next(children=trials, shares=(0, 1))
    results = context.results()
    findings = [
        {"judge": judges.describe(judge), "filtered": filtered, "unfiltered": unfiltered}
        for judge, filtered, unfiltered in zip(panel, results[::2], results[1::2], strict=True)
    ]
    return lambda: Next({"judges": findings}, done=True)


@job_kind("trial", "Train and test one judge", Queue.GPU)
def trial(context: Context) -> Commit:
    shared = context.job.parent.params  # type: ignore[union-attr]
    judge = Settings.from_json(shared["settings"]).judges[context.params["judge"]]
    filtered = context.params["filtered"]
    endings = "chosen" if filtered else "unfiltered"
    estimate = judges.judge(
        judge,
        sources_of(shared["project"], [number for number, _ in shared["pins"]]),
        case_loader(shared["project"], shared["pins"]),
        context.seed,
        filtered=filtered,
        progress=context.announce(f"Judging the {endings} endings: {judges.describe(judge)}", 0, 1),
    )
    return lambda: Next(asdict(estimate), done=True)
