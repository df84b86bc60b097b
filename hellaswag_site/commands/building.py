from argparse import Namespace
from dataclasses import asdict

from django.db import transaction

from corpus.importing import Imported
from corpus.models import Project
from corpus.projects import get_project
from filtering import preflight
from filtering.generation import awaiting_pools
from hellaswag.presets import customise
from hellaswag_site.commands.files import reader_from, report_reading
from hellaswag_site.commands.following import see_through
from hellaswag_site.commands.inspecting import describe
from hellaswag_site.commands.output import ProgressLine, note, result
from jobs.models import Job
from workflow import builds
from workflow.estimates import estimate_build
from workflow.status import project_status


def import_(arguments: Namespace) -> None:
    reader = reader_from(arguments)
    with ProgressLine() as line:
        project, imported = builds.import_file(
            arguments.project, reader, arguments.seed, line.update
        )
    report_reading(reader)
    data = {"project": project.slug, "skipped": reader.skipped} | asdict(imported)
    result(arguments, data, str(imported))


def build(arguments: Namespace) -> None:
    settings = customise(
        arguments.preset,
        generator=arguments.generator,
        server=arguments.server,
        fine_tune=not arguments.no_fine_tune,
        drafts=arguments.drafts,
        encoder=arguments.discriminator,
        discriminators=arguments.panel,
        also=arguments.also,
        rounds=arguments.rounds,
        paraphrase_screen=not arguments.no_paraphrase_screen,
        judges=not arguments.no_judges,
    )
    reader = reader_from(arguments, true_endings_only=True) if arguments.file else None

    @transaction.atomic
    def start(*, rehearsal: bool) -> tuple[Project, Imported | None, Job | None, bool]:
        project, imported = (
            builds.import_file(arguments.project, reader, arguments.seed)
            if reader
            else (get_project(arguments.project), None)
        )
        job = builds.start_build(project, settings, arguments.seed, again=arguments.again)
        writes = awaiting_pools(project).exists()
        transaction.set_rollback(rehearsal)
        return project, imported, job, writes

    # Find a bad file, too few items or an unknown model before anything is stored.
    _, _, job, writes = start(rehearsal=True)
    if job and job.step == 0:
        note("Downloading and checking the models.")
        preflight.pin_models(settings, generator=writes)
    project, imported, job, _ = start(rehearsal=False)
    if reader and imported:
        report_reading(reader)
        note(str(imported))
    if job:
        items = builds.buildable(project).count()
        note("Resuming." if job.step else str(estimate_build(project, settings, items)))
        see_through(job)
        # A resumed build had pinned its items, and more may have been imported since.
        if following := builds.start_build(project, settings, arguments.seed):
            see_through(following)
    else:
        note("Nothing is left to build. To filter the unsent items once more, add --again.")
    status = project_status(project)
    if status.warning:
        note(f"Warning: {status.warning}")
    result(arguments, status.to_json(), describe(status))
