"""Jobs that give every imported item a pool: tune a generator for each fold, then write."""

import functools
import itertools
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.db.models import QuerySet
from django.utils import timezone

from corpus.models import Item, Pool, Project, Reason, Split, State
from filtering import artifacts, preflight
from filtering.models import Run, Vectors
from hellaswag.batches import chunks
from hellaswag.leaks import Exposure, find_leaks
from hellaswag.screening import Prompt, screen
from hellaswag.seeds import derive_seed
from hellaswag.settings import Settings
from hellaswag.splits import assign_folds
from jobs.models import Queue
from jobs.steps import Child, Commit, Context, Next, job_kind

if TYPE_CHECKING:
    from hellaswag.neural.generator import Generator

SHARD = 256  # items in one job; shards spread over the workers
STEP = 32  # items between two commits
THIN = 8  # candidates
TUNING_SHARE = 0.25


def awaiting_pools(project: Project) -> QuerySet[Item]:
    return project.items.filter(state=State.IMPORTED)


def discard_thin_pools(project: Project) -> None:
    """Let another generator try the items for which the last one wrote almost nothing usable."""
    unused = Pool.objects.filter(item__project=project, item__lineup=None).exclude(generator="")
    unused = unused.filter(item__reason__in=("", Reason.FEW_CANDIDATES))
    for chunk in chunks([p.pk for p in unused.iterator() if len(p.candidates) < THIN]):
        Vectors.objects.filter(pk__in=chunk).delete()
        Pool.objects.filter(pk__in=chunk).delete()
        Item.objects.filter(pk__in=chunk).update(state=State.IMPORTED, reason="")


def set_aside_leaks(project: Project) -> None:
    """Spend nothing on a held-out item that a sibling's context would keep out of the release."""
    items = project.items.exclude(split=Split.TRAIN).exclude(state=State.SET_ASIDE)
    rows = items.order_by("source", "number").values_list(
        "source", "pk", "state", "context", "true_ending"
    )
    leaks = []
    for _, group in itertools.groupby(rows.iterator(), key=lambda row: row[0]):
        siblings = list(group)
        exposures = [Exposure(row[3], row[4], row[2] == State.IMPORTED) for row in siblings]
        leaks += [siblings[index][1] for index in find_leaks(exposures)]
    for chunk in chunks(leaks):
        Item.objects.filter(pk__in=chunk).update(state=State.SET_ASIDE, reason=Reason.LEAK)


@job_kind("generate", "Write wrong endings", Queue.CPU)
def generate(context: Context) -> Commit:
    steps = (_plan_tuning, _plan_writing, _finish)
    return steps[context.job.step](context)


def _plan_tuning(context: Context) -> Commit:
    project = Project.objects.get(pk=context.params["project"])
    settings = Settings.from_json(context.params["settings"])
    count = 0 if settings.generation.server else settings.generation.folds
    # Items that have pools already still teach the generator the corpus's style.
    corpus = project.items.exclude(true_ending="").order_by("number")
    sources = dict(corpus.values_list("pk", "source"))
    folds = assign_folds(sources.values(), max(1, count), context.seed)
    targets: list[list[int]] = [[] for _ in range(max(1, count))]
    for pk, source in awaiting_pools(project).order_by("number").values_list("pk", "source"):
        targets[folds[source]].append(pk)

    def commit() -> Next:
        run = Run.objects.create(
            project=project,
            kind=Run.Kind.GENERATE,
            config=settings.to_json(),
            seed=context.job.seed,
            items=sum(map(len, targets)),
            started_at=timezone.now(),
        )
        tunings = [
            Child(
                "tune",
                {
                    "run": run.pk,
                    "items": [pk for pk, s in sources.items() if folds[s] != fold],
                    "corpus": list(sources) if settings.generation.narrow else [],
                },
                derive_seed(context.seed, fold),
            )
            for fold in range(count)
            if targets[fold]
        ]
        state = {"run": run.pk, "targets": [ids for ids in targets if ids]}
        return Next(state, children=tunings, shares=(0, TUNING_SHARE if tunings else 0))

    return commit


def _plan_writing(context: Context) -> Commit:
    state = context.state
    weights = [result["weights"] for result in context.results()]
    shards = [
        Child(
            "write",
            {"run": state["run"], "items": shard, "weights": weights[fold] if weights else None},
            derive_seed(context.seed, fold, number),
        )
        for fold, ids in enumerate(state["targets"])
        for number, shard in enumerate(chunks(ids, SHARD))
    ]
    following = {"run": state["run"], "weights": weights, "seconds": _total(context, "seconds")}
    return lambda: Next(following, children=shards, shares=(context.job.share_next, 1))


def _finish(context: Context) -> Commit:
    summary = {
        "candidates": _total(context, "candidates"),
        "seconds": context.state["seconds"] + _total(context, "seconds"),
    }

    def commit() -> Next:
        Run.objects.filter(pk=context.state["run"]).update(
            finished_at=timezone.now(), summary=summary
        )
        for name in context.state["weights"]:
            artifacts.discard_weights(name)
        return Next({"run": context.state["run"]}, done=True)

    return commit


def _total(context: Context, field: str) -> float:
    return sum(result[field] for result in context.results())


def _prompts(ids: Sequence[int]) -> list[Prompt]:
    batches = ((chunk, Item.objects.in_bulk(chunk)) for chunk in chunks(ids))
    return [items[pk].prompt for chunk, items in batches for pk in chunk]


@job_kind("tune", "Fine-tune a generator", Queue.GPU)
def tune(context: Context) -> Commit:
    from hellaswag.neural.generator import Generator

    started = time.monotonic()
    progress = context.announce("Fine-tuning the generator on your text", 0, 1)
    settings = Run.objects.get(pk=context.params["run"]).settings.generation
    generator = Generator.load(settings.model, settings.revision)
    if settings.narrow:
        # Every fold's tokens: one that only true endings could hold would give them away.
        generator.narrow(prompt.passage for prompt in _prompts(context.params["corpus"]))
    prompts = _prompts(context.params["items"])
    name = artifacts.save_weights(
        generator.fine_tune(prompts, settings.training, context.seed, progress)
    )
    return lambda: Next({"weights": name, "seconds": time.monotonic() - started}, done=True)


@functools.lru_cache(maxsize=1)
def _generator(model: str, revision: str | None, weights: str | None) -> "Generator":
    from hellaswag.neural.generator import Generator

    return Generator.load(model, revision, artifacts.read_weights(weights) if weights else None)


@job_kind("write", "Write endings", Queue.GPU)
def write(context: Context) -> Commit:
    started = time.monotonic()
    settings = Run.objects.get(pk=context.params["run"]).settings.generation
    shard, start = context.params["items"], context.job.step * STEP
    ids = shard[start : start + STEP]
    end = start + len(ids)
    share = end / len(shard)
    progress = context.announce("Writing wrong endings", start / len(shard), share)
    writer = (
        preflight.server_for(settings)
        if settings.server
        else _generator(settings.model, settings.revision, context.params["weights"])
    )
    prompts = _prompts(ids)
    drafts = writer.draft(prompts, settings.drafts, settings.top_p, context.seed, progress)
    pools = [screen(prompt, texts) for prompt, texts in zip(prompts, drafts, strict=True)]
    # An item whose drafts mostly failed gets a second try, for itself alone.
    if thin := [index for index, pool in enumerate(pools) if len(pool) < settings.drafts / 2]:
        seed = derive_seed(context.seed, "again")
        progress = context.announce("Writing again where most drafts failed", share, share)
        wanting = [prompts[index] for index in thin]
        again = writer.draft(wanting, settings.drafts, settings.top_p, seed, progress)
        for index, texts in zip(thin, again, strict=True):
            pools[index] = screen(prompts[index], drafts[index] + texts)

    def commit() -> Next:
        Pool.objects.bulk_create(
            Pool(item_id=pk, packed=Pool.pack(pool), generator=settings.model)
            for pk, pool in zip(ids, pools, strict=True)
        )
        Item.objects.filter(pk__in=ids).update(state=State.GENERATED)
        total = context.state.get("candidates", 0) + sum(map(len, pools))
        seconds = context.state.get("seconds", 0) + time.monotonic() - started
        return Next({"candidates": total, "seconds": seconds}, done=end == len(shard))

    return commit
