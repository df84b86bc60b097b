"""The job that runs adversarial filtering over a project's unsent items."""

import time
from collections.abc import Callable
from dataclasses import asdict

from django.db.models import QuerySet
from django.utils import timezone

from corpus.models import UNSENT, Item, Lineup, Project, Reason, State
from filtering import artifacts, preflight, swapping
from filtering.cases import case_loader, set_aside, sources_of, store_lineups
from filtering.embedding import encoder_label
from filtering.models import Run, Vectors
from hellaswag.batches import chunks
from hellaswag.filtering.cases import random_lineup
from hellaswag.filtering.measuring import measure
from hellaswag.filtering.panel import dump_panel, train_panel
from hellaswag.filtering.schedule import Schedule
from hellaswag.filtering.swaps import plan_swaps
from hellaswag.settings import Settings
from jobs.models import Queue
from jobs.steps import Child, Commit, Context, Next, job_kind

ASSIGNED_A_STEP = 1024
EMBEDDING_SHARE = 0.55


def filterable(project: Project) -> QuerySet[Item]:
    """Unsent items with a pool. An imported benchmark's own wrong endings are left alone."""
    return project.items.filter(state__in=UNSENT).exclude(lineup__cause=Lineup.Cause.IMPORT)


@job_kind("filter", "Filter", Queue.GPU)
def run_filter(context: Context) -> Commit:
    if context.job.step == 0:
        return _start(context)
    return _PHASES[context.state["phase"]](context, Run.objects.get(pk=context.state["run"]))


def _start(context: Context) -> Commit:
    project = Project.objects.get(pk=context.params["project"])
    settings = Settings.from_json(context.params["settings"])
    items = filterable(project).order_by("number")
    numbers = list(items.values_list("number", flat=True))
    unembedded: list[int] = []
    if settings.filtering.frozen:
        embedded = Vectors.objects.filter(encoder=encoder_label(settings.filtering)).values("item")
        unembedded = list(items.exclude(pk__in=embedded).values_list("pk", flat=True))

    def commit() -> Next:
        run = Run.objects.create(
            project=project,
            kind=Run.Kind.FILTER,
            config=settings.to_json(),
            seed=context.job.seed,
            items=len(numbers),
            started_at=timezone.now(),
        )
        shards = [Child("embed", {"run": run.pk, "items": ids}, 0) for ids in chunks(unembedded)]
        state = {"run": run.pk, "phase": "assign", "items": numbers, "next": 0, "thin": []}
        return Next(state, children=shards, shares=(0, EMBEDDING_SHARE))

    return commit


def _assign(context: Context, run: Run) -> Commit:
    """Give random wrong endings to the items that have none."""
    context.announce("Drawing the first wrong endings", EMBEDDING_SHARE, EMBEDDING_SHARE)
    state = context.state
    numbers = state["items"][state["next"] : state["next"] + ASSIGNED_A_STEP]
    proposals, thin = [], []
    for case in case_loader(run.project_id)(numbers):
        if case.wrong:
            continue
        if started := random_lineup(case, run.settings.filtering.assigned, run.seed):
            proposals.append((case, started))
        else:
            thin.append(case.key)
    state |= {"next": state["next"] + len(numbers), "thin": state["thin"] + thin}
    if state["next"] == len(state["items"]):
        kept = sources_of(run.project_id, set(state["items"]) - set(state["thin"]))
        preflight.require_enough(len(kept), len(set(kept.values())), state["thin"])
        state |= {"phase": "train", "items": list(kept), "schedule": asdict(Schedule(len(kept)))}

    def commit() -> Next:
        store_lineups(run.project_id, proposals, Lineup.Cause.RANDOM, str(run))
        set_aside(run.project_id, thin, Reason.FEW_CANDIDATES)
        return Next(state)

    return commit


def _train(context: Context, run: Run) -> Commit:
    """A round's first half: train afresh, measure on the held-out items, plan the swaps."""
    started, state, settings = time.monotonic(), context.state, run.settings.filtering
    schedule = Schedule(**state["schedule"])
    number = schedule.rounds + 1
    start, end = (
        EMBEDDING_SHARE + (1 - EMBEDDING_SHARE) * schedule.share(settings, ahead)
        for ahead in (0, 1)
    )
    middle = start + 0.8 * (end - start)
    progress = context.announce(f"Round {number}: training the discriminators", start, middle)
    load = case_loader(run.project_id)
    training, held_out = schedule.split(
        sources_of(run.project_id, state["items"]), settings, run.seed
    )
    names = settings.stages[schedule.stage].discriminators
    panel = train_panel(names, training, load, settings, context.seed, progress)
    marks = measure(
        panel, held_out, load, context.announce(f"Round {number}: measuring", middle, middle)
    )
    weights = artifacts.save_weights(dump_panel(panel))
    plan = asdict(plan_swaps(marks, settings))
    shards = swapping.shard_jobs("swap", run, number, weights, held_out, context.seed, plan=plan)
    measured = {
        "number": number,
        "stage": schedule.stage,
        "trained_on": min(len(training), settings.max_training_items or len(training)),
        "scores": swapping.scores_before(marks),
        "seconds": time.monotonic() - started,
    }
    state |= {"phase": "collect", "measured": measured, "weights": weights}
    return lambda: Next(state, children=shards, shares=(middle, end))


def _collect(context: Context, run: Run) -> Commit:
    state, results, settings = context.state, context.results(), run.settings.filtering
    schedule = Schedule(**state["schedule"])
    accuracies = {name: s["before"]["value"] for name, s in state["measured"]["scores"].items()}
    exhausted = {key: value for result in results for key, value in result["exhausted"]}
    given_up = schedule.record(accuracies, exhausted, settings)

    def commit() -> Next:
        count = set_aside(run.project_id, given_up, Reason.NO_HARD_CANDIDATE)
        swapping.record_round(run, state["measured"], results, count)
        artifacts.discard_weights(state["weights"])
        figures = ", ".join(f"{name} {value:.1%}" for name, value in accuracies.items())
        said = [f"Round {schedule.rounds}, before its swaps: {figures}. {count} items set aside."]
        if schedule.current(settings):
            following = state | {"phase": "train", "schedule": asdict(schedule)}
            shares = context.job.share_next, context.job.share_next
            return Next(following, shares=shares, remarks=said)
        waiting = Item.objects.filter(project=run.project_id, state=State.GENERATED)
        for chunk in chunks(state["items"]):
            waiting.filter(number__in=chunk).update(state=State.FILTERED)
        run.finished_at = timezone.now()
        run.summary = {
            "kept": len(state["items"]) - len(schedule.set_aside),
            "converged": schedule.converged,
        }
        run.save(update_fields=["finished_at", "summary"])
        return Next({"run": run.pk}, done=True, remarks=said)

    return commit


_PHASES: dict[str, Callable[[Context, Run], Commit]] = {
    "assign": _assign,
    "train": _train,
    "collect": _collect,
}
