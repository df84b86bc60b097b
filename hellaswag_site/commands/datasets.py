"""What `audit` and `evaluate` share: the dataset that they are given, and the files they write."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from hellaswag.datasets import Dataset
from hellaswag.errors import WorkbenchError
from hellaswag.formats.datasets import read_dataset
from hellaswag_site.commands.files import reading_options
from hellaswag_site.commands.output import note

if TYPE_CHECKING:
    from filtering.models import Snapshot


def dataset_at(path: Path, arguments: Namespace) -> Dataset:
    return read_dataset(path, limit=arguments.limit, note=note, **reading_options(arguments))


def subject(arguments: Namespace) -> Dataset:
    if arguments.file is None or arguments.version:
        raise WorkbenchError("Name a file, or else a project with --project and any --version.")
    return dataset_at(arguments.file, arguments)


def snapshot_of(arguments: Namespace) -> "Snapshot":
    from corpus.projects import get_project
    from filtering.snapshots import of_project
    from workflow.releases import get_release
    from workflow.subjects import of_release

    if arguments.file or arguments.limit:
        raise WorkbenchError("--project takes neither a file nor --limit.")
    project = get_project(arguments.project)
    if arguments.version:
        return of_release(get_release(project, arguments.version))
    return of_project(project)


def check_outputs(arguments: Namespace, *names: str) -> None:
    """Before the work, which may take long."""
    outputs = [path for name in names if (path := getattr(arguments, name))]
    given = [value.resolve() for value in vars(arguments).values() if isinstance(value, Path)]
    for path in outputs:
        if path.is_dir() or not path.parent.is_dir():
            raise WorkbenchError(f"Cannot write {path}. Name a file in a folder that exists.")
        if given.count(path.resolve()) > 1:
            raise WorkbenchError(f"{path} is named twice, and would be overwritten.")


def write(path: Path | None, text: str) -> None:
    if path is None:
        return
    try:
        path.write_text(text, "utf-8")
    except OSError as error:
        raise WorkbenchError(f"Cannot write {path}: {error.strerror}.") from error
    note(f"Wrote {path}.")
