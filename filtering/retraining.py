"""The job that retrains the discriminator on approved items, and filters again with it."""

import time
from dataclasses import asdict
from typing import Any

from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone

from corpus.models import Ending, Item, Lineup, Project, Split, State
from filtering import artifacts, swapping
from filtering.cases import case_loader, sources_of, store_lineups
from filtering.embedding import encoder_label
from filtering.models import Run
from hellaswag import stats
from hellaswag.errors import WorkbenchError
from hellaswag.filtering.measuring import measure
from hellaswag.filtering.panel import Panel, dump_panel, load_panel, train_panel
from hellaswag.filtering.swaps import plan_swaps, rank_reserves
from hellaswag.verdicts import Verdict
from jobs.models import Queue
from jobs.steps import Commit, Context, Next, job_kind

FEWEST_APPROVED = 20


def latest_run(project: Project, kind: Run.Kind) -> Run | None:
    return project.runs.filter(kind=kind).exclude(finished_at=None).order_by("pk").last()


def _filtered_here(project: Project) -> QuerySet[Item]:
    started = Lineup.objects.filter(item=OuterRef("pk"), cause=Lineup.Cause.RANDOM)
    return project.items.filter(Exists(started)).order_by("number")


def training_items(project: Project) -> QuerySet[Item]:
    return _filtered_here(project).filter(state=State.APPROVED, split=Split.TRAIN)


def why_not_retrain(project: Project) -> str:
    """Empty when retraining can start."""
    if latest_run(project, Run.Kind.FILTER) is None:
        return "Retraining needs a finished filtering run."
    if (count := training_items(project).count()) < FEWEST_APPROVED:
        return (
            f"Retraining needs {FEWEST_APPROVED} approved items in the training split, "
            f"and there are {count}."
        )
    return ""


@job_kind("retrain", "Retrain on approved items", Queue.GPU)
def retrain(context: Context) -> Commit:
    if context.job.step == 0:
        return _pin(context)
    step = (_test_old, _train_new, _finish)[context.job.step - 1]
    return step(context, Run.objects.get(pk=context.state["run"]))


def _pin(context: Context) -> Commit:
    project, now = Project.objects.get(pk=context.params["project"]), timezone.now()
    source, previous = latest_run(project, Run.Kind.FILTER), latest_run(project, Run.Kind.RETRAIN)
    if (obstacle := why_not_retrain(project)) or source is None:
        raise WorkbenchError(obstacle)
    items, settings = _filtered_here(project), source.settings.filtering
    names = settings.stages[-1].discriminators
    in_play = items.filter(state__in=(State.FILTERED, State.VALIDATING, State.APPROVED))
    if settings.frozen and in_play.exclude(vectors__encoder=encoder_label(settings)).exists():
        # Some items come from a run with other settings, and have no such vectors.
        names = tuple(name for name in names if name not in settings.frozen) or ("ngrams",)
    compared = items.filter(state=State.APPROVED).exclude(split=Split.TRAIN)
    if previous:
        # The old model may have chosen any ending first shown since it was trained, and would be
        # unfairly poor on those.
        later = Ending.objects.filter(
            item=OuterRef("pk"), verdict=Verdict.STANDS, first_shown_at__gte=previous.started_at
        )
        compared = compared.exclude(Exists(later))
    state: dict[str, Any] = {
        "names": names,
        "previous": previous and previous.pk,
        "training": list(training_items(project).values_list("number", "lineup")),
        "compared": list(compared.values_list("number", "lineup")),
        "unsent": list(items.filter(state=State.FILTERED).values_list("number", flat=True)),
        "sent": list(items.filter(state=State.VALIDATING).values_list("number", flat=True)),
    }

    def commit() -> Next:
        run = Run.objects.create(
            project=project,
            kind=Run.Kind.RETRAIN,
            config=source.config,
            seed=context.job.seed,
            items=len(state["training"]),
            started_at=now,
        )
        return Next(state | {"run": run.pk})

    return commit


def _credits(panel: Panel, run: Run, pins: list[list[int]]) -> list[float]:
    """The marks of a panel's last and costliest member, which is the one that is compared."""
    name = list(panel)[-1]
    keys = [number for number, _ in pins]
    return measure({name: panel[name]}, keys, case_loader(run.project_id, pins))[name].four_way


def _test_old(context: Context, run: Run) -> Commit:
    state = context.state
    progress = context.announce("Testing the discriminator from before", 0, 0.5)
    if not state["compared"]:
        return lambda: Next(state | {"old": []})
    if state["previous"]:
        previous = Run.objects.get(pk=state["previous"])
        old = load_panel(
            artifacts.read_weights(previous.summary["weights"]), previous.settings.filtering
        )
    else:
        # Every round's model trained on held-out items, so none of them can be compared. This one
        # trains as they did, on filtering's own lineups, but on the training split alone.
        lineups = Lineup.objects.filter(
            item__project=run.project_id,
            item__split=Split.TRAIN,
            cause__in=(Lineup.Cause.RANDOM, Lineup.Cause.FILTER),
        ).exclude(item__state=State.SET_ASIDE)
        pins = list(
            lineups.values_list("item__number").annotate(Max("pk")).order_by("item__number")
        )
        load, keys = case_loader(run.project_id, pins), [number for number, _ in pins]
        old = train_panel(
            state["names"][-1:], keys, load, run.settings.filtering, context.seed, progress
        )
    credits = _credits(old, run, state["compared"])
    return lambda: Next(state | {"old": credits})


def _train_new(context: Context, run: Run) -> Commit:
    started, state, settings = time.monotonic(), context.state, run.settings.filtering
    progress = context.announce("Training on the approved items", 0.5, 0.8)
    keys = [number for number, _ in state["training"]]
    approved = case_loader(run.project_id, state["training"])
    panel = train_panel(state["names"], keys, approved, settings, context.seed, progress)
    weights = artifacts.save_weights(dump_panel(panel))
    following: dict[str, Any] = {"run": run.pk, "previous": state["previous"], "weights": weights}
    following["comparison"] = _compare(run, panel, state) if state["compared"] else None

    shards = swapping.shard_jobs("rerank", run, 1, weights, state["sent"], context.seed)
    seen = set(sources_of(run.project_id, keys).values())
    unsent = sources_of(run.project_id, state["unsent"])
    # The swap limit follows accuracy, which only items from unseen sources can give.
    if unseen := [number for number, source in unsent.items() if source not in seen]:
        marks = measure(
            panel, unseen, case_loader(run.project_id), context.announce("Measuring", 0.8, 0.8)
        )
        plan = asdict(plan_swaps(marks, settings))
        shards += swapping.shard_jobs(
            "swap", run, 1, weights, list(unsent), context.seed, plan=plan
        )
        following["measured"] = {
            "number": 1,
            "stage": 0,
            "trained_on": len(keys),
            "scores": swapping.scores_before(marks),
            "seconds": time.monotonic() - started,
        }
    return lambda: Next(following, children=shards, shares=(0.8, 1))


def _compare(run: Run, panel: Panel, state: dict[str, Any]) -> dict[str, Any]:
    new = _credits(panel, run, state["compared"])
    sources = list(sources_of(run.project_id, [n for n, _ in state["compared"]]).values())
    return {
        "old": asdict(stats.accuracy(state["old"], sources)),
        "new": asdict(stats.accuracy(new, sources)),
        "difference": asdict(stats.paired_difference(new, state["old"], sources)),
    }


def _finish(context: Context, run: Run) -> Commit:
    state, results = context.state, context.results()
    swapped = [result for result in results if "swaps" in result]

    def commit() -> Next:
        if swapped:
            swapping.record_round(run, state["measured"], swapped)
        if state["previous"]:
            artifacts.discard_weights(Run.objects.get(pk=state["previous"]).summary["weights"])
        run.finished_at = timezone.now()
        run.summary = {
            "weights": state["weights"],
            "comparison": state["comparison"],
            "swaps": sum(result["swaps"] for result in swapped),
            "lineups_changed": sum(result["changed"] for result in results),
        }
        run.save(update_fields=["finished_at", "summary"])
        return Next({"run": run.pk}, done=True)

    return commit


@job_kind("rerank", "Rank reserves again", Queue.GPU)
def rerank(context: Context) -> Commit:
    context.announce("Ranking the reserves of items that are with people", 0, 1)
    run = Run.objects.get(pk=context.params["run"])
    panel = load_panel(artifacts.read_weights(context.params["weights"]), run.settings.filtering)
    cases = list(case_loader(run.project_id)(context.params["items"]))
    proposals = list(zip(cases, rank_reserves(panel, cases, context.seed), strict=True))

    def commit() -> Next:
        stored = store_lineups(run.project_id, proposals, Lineup.Cause.RETRAIN, str(run))
        return Next({"changed": len(stored)}, done=True)

    return commit
