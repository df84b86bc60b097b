"""Annotators' reliability, the faults that they found, and human accuracy."""

import csv
import io
from argparse import Namespace
from dataclasses import asdict

from django.db.models import Q

from annotation import people
from annotation.crowds.erasing import erase
from annotation.faults import write_faults
from annotation.figures import describe_annotator
from corpus.projects import get_project
from dashboard.accounts import ensure_admin
from hellaswag.errors import WorkbenchError
from hellaswag_site.commands.inspecting import describe_study
from hellaswag_site.commands.output import note, result
from workflow.models import Study
from workflow.releases import get_release
from workflow.studies import human_accuracy, start_study

_ROW = "{id}\t{name}\t{status}\t{answered}\t{checks[0]}/{checks[1]}\t"


def annotators(arguments: Namespace) -> None:
    found = get_project(arguments.project).annotators.exclude(consented_at=None)
    rows = [describe_annotator(a) for a in found.select_related("user").order_by("pk")]
    lines = ["id\tname\tstatus\tanswers\tchecks\tchance of being careless"]
    for row in rows:
        chance = "" if row["carelessness"] is None else f"{row['carelessness']:.0%}"
        lines.append(_ROW.format_map(row) + chance)
    result(arguments, {"annotators": rows}, "\n".join(lines))


def change_annotator(arguments: Namespace) -> None:
    project, name = get_project(arguments.project), arguments.annotator
    named = Q(user__username=name) | (Q(worker=name) & ~Q(worker=""))
    if name.isdecimal() and len(name) < 19:
        named |= Q(pk=int(name))
    found = list(project.annotators.filter(named)[:2])
    if len(found) != 1:
        count = "more than one" if found else "no"
        raise WorkbenchError(
            f"'{project}' has {count} annotator '{name}'. See the Annotators page."
        )
    annotator = found[0]
    if arguments.command == "erase":
        erase(annotator, ensure_admin())
        result(arguments, describe_annotator(annotator), f"The identity of {annotator} is erased.")
        return
    change = people.set_excluded if arguments.command == "exclude" else people.set_trusted
    change(annotator, not arguments.undo, ensure_admin(), "From the command line.")
    annotator.refresh_from_db()
    row = describe_annotator(annotator)
    result(arguments, row, f"{annotator}: {row['status']}.")


def faults(arguments: Namespace) -> None:
    text = io.StringIO()
    write_faults(get_project(arguments.project), text)
    rows = list(csv.DictReader(io.StringIO(text.getvalue())))
    result(arguments, {"faults": rows}, text.getvalue().rstrip("\n"))


def measure(arguments: Namespace) -> None:
    project = get_project(arguments.project)
    release = get_release(project, arguments.version)
    study = Study.objects.filter(release=release).first() or start_study(release, arguments.items)
    figures = human_accuracy(study)
    if figures.finished < figures.items:
        address = f"{project.get_absolute_url()}choose/{study.campaign_id}/"
        note("Run `hellaswag simulate`." if project.simulated else f"Annotators work at {address}")
    result(arguments, asdict(figures), describe_study(figures))
