"""A build takes a project's imported items through generation, filtering and the judges."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from corpus.importing import Imported, stage
from corpus.models import Item, Project, State
from corpus.projects import create_project, find_project, slug_for
from filtering import preflight
from filtering.generation import awaiting_pools, discard_thin_pools, set_aside_leaks
from filtering.judging import judge_job
from filtering.models import Run
from filtering.rounds import filterable
from hellaswag.formats.reading import Reader
from hellaswag.progress import Commentary, quietly
from hellaswag.seeds import derive_seed
from hellaswag.settings import Settings
from jobs import control
from jobs.models import STOPPED, Job, Queue
from jobs.steps import Child, Commit, Context, Next, job_kind
from workflow.loop import MODELS_LOCK, advance

_GENERATED, _FILTERED = 0.42, 0.68  # rough shares of a build's time


def import_file(
    name: str, reader: Reader, seed: int = 0, report: Commentary = quietly
) -> tuple[Project, Imported]:
    """Into the project of that name, which is created if need be, and only if the file is good."""
    slug_for(name)  # a bad name is refused before a long read
    staged = stage(reader, report)
    with transaction.atomic():
        project = find_project(name) or create_project(name, seed)
        return project, staged.store(project)


def latest_build(project: Project) -> Job | None:
    return Job.objects.filter(scope=project.scope, kind="build").order_by("pk").last()


def buildable(project: Project) -> QuerySet[Item]:
    return awaiting_pools(project) | filterable(project)


def has_unbuilt_items(project: Project) -> bool:
    return project.items.filter(state__in=(State.IMPORTED, State.GENERATED)).exists()


@transaction.atomic
def start_build(
    project: Project, settings: Settings, seed: int, *, again: bool = False
) -> Job | None:
    """Start a build, or resume the unfinished one that has these settings. None: nothing to do.

    `again` filters the unsent items once more, even when no item is new.
    """
    params: dict[str, Any] = {"project": project.pk, "settings": settings.to_json()}
    last = latest_build(project)
    if last and (last.params, last.seed) == (params, seed):
        later = Job.objects.filter(scope=project.scope, lock=MODELS_LOCK, pk__gt=last.pk)
        if last.status in STOPPED and not later.exists():
            control.retry(last)
            last.refresh_from_db()
        if last.is_active:
            return last
    if last and last.params["settings"]["generation"] != params["settings"]["generation"]:
        discard_thin_pools(project)
    if last and not again and not has_unbuilt_items(project):
        return None
    set_aside_leaks(project)
    items = buildable(project)
    preflight.require_enough(items.count(), items.values("source").distinct().count())
    return control.start("build", project.scope, params, seed, lock=MODELS_LOCK)


@job_kind("build", "Generate and filter", Queue.GPU)
def build(context: Context) -> Commit:
    steps: tuple[Callable[[Context, Project], Commit], ...] = (_generate, _filter, _judge, _finish)
    return steps[context.job.step](context, Project.objects.get(pk=context.params["project"]))


def _generate(context: Context, project: Project) -> Commit:
    context.announce("Downloading and checking the models", 0, 0)
    needed = awaiting_pools(project).exists()
    settings = preflight.pin_models(
        Settings.from_json(context.params["settings"]), generator=needed
    )
    pinned = {"project": project.pk, "settings": settings.to_json()}
    children = [Child("generate", pinned, context.seed)] if needed else []
    return lambda: Next(pinned, children=children, shares=(0, _GENERATED if needed else 0))


def _filter(context: Context, _project: Project) -> Commit:
    child = Child("filter", context.state, context.seed)
    return lambda: Next(context.state, children=[child], shares=(context.job.share_next, _FILTERED))


def _judge(context: Context, project: Project) -> Commit:
    run = Run.objects.get(pk=context.results()[0]["run"])
    filtered = filterable(project).filter(state=State.FILTERED)
    pins = list(filtered.order_by("number").values_list("number", "lineup"))
    judged = run.settings.judges and len(pins) >= preflight.FEWEST_ITEMS / 2
    seed = derive_seed(context.seed, "judges")
    children = [judge_job(project.pk, run.settings, pins, seed)] if judged else []

    def commit() -> Next:
        advance(project)  # people need not wait for the judges
        return Next({"run": run.pk}, children=children, shares=(_FILTERED, 1))

    return commit


def _finish(context: Context, _project: Project) -> Commit:
    run = Run.objects.get(pk=context.state["run"])
    for result in context.results():
        run.summary["judges"] = result["judges"]

    def commit() -> Next:
        run.save(update_fields=["summary"])
        return Next(context.state, done=True)

    return commit
