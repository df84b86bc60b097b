"""The files that the pages and the API both give out."""

import csv
from collections.abc import Iterable, Sequence
from typing import Any

from django.http import Http404, HttpResponse
from django.template.loader import render_to_string
from django.utils.http import content_disposition_header

from annotation.crowds.ledger import write_ledger
from annotation.faults import write_faults
from annotation.models import Recruitment
from corpus.models import Project
from dashboard.charts import Chart, accuracy_chart, agreement_chart
from filtering import snapshots
from filtering.models import Audit, Run
from hellaswag.audit.report import render_page
from hellaswag.evaluation.tables import FORMATS, Table
from workflow.counts import recent_counts
from workflow.models import Release
from workflow.releases import read_archive

CHART_SUFFIXES = ("svg", "csv")
AUDIT_FILES = ("report.html", "hard.jsonl", "items.csv")
RELEASE_PARTS = {"public": "", "private": "-test-labels"}


def _attachment(content: bytes | str, name: str, kind: str = "text/plain") -> HttpResponse:
    response = HttpResponse(content, f"{kind}; charset=utf-8" if kind.startswith("text") else kind)
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


def table_file(table: Table, name: str, suffix: str) -> HttpResponse:
    if suffix not in FORMATS:
        raise Http404
    return _attachment(FORMATS[suffix](table), f"{name}.{suffix}")


def release_file(release: Release, part: str) -> HttpResponse:
    if part not in RELEASE_PARTS:
        raise Http404
    name = f"{release}{RELEASE_PARTS[part]}.zip"
    return _attachment(read_archive(release, part), name, "application/zip")


def audit_file(audit: Audit, name: str) -> HttpResponse:
    if audit.result is None or name not in AUDIT_FILES:
        raise Http404
    stored = audit.files.get(name.partition(".")[0])
    content = snapshots.fetch(stored) if stored else render_page(audit.result)
    return _attachment(content, f"{audit.project.slug}-audit-{audit.pk}-{name}")


def ledger_file(crowd: Recruitment) -> HttpResponse:
    response = _attachment("", f"{crowd.campaign.project.slug}-crowd-{crowd.pk}.csv", "text/csv")
    write_ledger(crowd, response)
    return response


def faults_file(project: Project) -> HttpResponse:
    response = _attachment("", f"{project.slug}-faults.csv", "text/csv")
    write_faults(project, response)
    return response


def accuracy_file(run: Run, suffix: str) -> HttpResponse:
    if not (rounds := list(run.rounds.all())):
        raise Http404
    header = ["round", "discriminator", "accuracy", "low", "high", "items", "swaps"]
    rows = (
        [round_.number, model, *vars(estimate).values(), round_.swaps]
        for round_ in rounds
        for model, estimate in round_.before.items()
    )
    name = f"{run.project.slug}-run-{run.pk}"
    return _chart_file(accuracy_chart(rounds), [header, *rows], name, suffix)


def agreement_file(project: Project, suffix: str) -> HttpResponse:
    if not (rounds := recent_counts(project).validation.agreement_by_round):
        raise Http404
    header = ["round", "agreement", "low", "high", "showings", "simulated"]
    keys = ("round", "value", "low", "high", "items")
    rows = ([*(row[key] for key in keys), int(project.simulated)] for row in rounds)
    chart = agreement_chart(rounds, project.simulated)
    return _chart_file(chart, [header, *rows], f"{project.slug}-agreement", suffix)


def _chart_file(
    chart: Chart, rows: Iterable[Sequence[Any]], name: str, suffix: str
) -> HttpResponse:
    if suffix not in CHART_SUFFIXES:
        raise Http404
    if suffix == "svg":
        drawing = render_to_string("dashboard/_chart.html", {"chart": chart, "standalone": True})
        return _attachment(drawing, f"{name}.svg", "image/svg+xml")
    response = _attachment("", f"{name}.csv", "text/csv")
    csv.writer(response, lineterminator="\n").writerows(
        [round(cell, 4) if isinstance(cell, float) else cell for cell in row] for row in rows
    )
    return response
