"""Auditing a file, which needs no database, or a project or its release."""

from argparse import Namespace
from typing import Any

from hellaswag.audit.report import render_page
from hellaswag.errors import WorkbenchError
from hellaswag.stats import Estimate
from hellaswag_site.commands.datasets import check_outputs, dataset_at, snapshot_of, subject, write
from hellaswag_site.commands.output import ProgressLine, result


def audit(arguments: Namespace) -> None:
    check_outputs(arguments, "html", "hard", "items")
    found, texts = (_of_project if arguments.project else _of_file)(arguments)
    for name, text in (texts | {"html": render_page(found)}).items():
        write(getattr(arguments, name), text)
    result(arguments, found, _describe(found))


def _of_file(arguments: Namespace) -> tuple[dict[str, Any], dict[str, str]]:
    from hellaswag.audit import auditing

    dataset, test = subject(arguments), arguments.test and dataset_at(arguments.test, arguments)
    with ProgressLine() as line:
        found = auditing.audit(
            dataset, test, encoder=arguments.model or "", seed=arguments.seed, report=line.update
        )
    return found.to_json(), {"hard": found.hard_subset().to_jsonl(), "items": found.to_csv()}


def _of_project(arguments: Namespace) -> tuple[dict[str, Any], dict[str, str]]:
    from filtering import examining, snapshots
    from hellaswag_site.commands.following import see_examined

    if arguments.test:
        raise WorkbenchError("--test goes with a file. A project is cross-validated by source.")
    record = examining.start_audit(
        snapshot_of(arguments), encoder=arguments.model or "", seed=arguments.seed
    )
    found = see_examined(record)
    return found, {name: snapshots.fetch(file).decode() for name, file in record.files.items()}


def _describe(found: dict[str, Any]) -> str:
    lines = [f"{found['name']}: {found['items']:,} examples, {found['method']}.", *found["notes"]]
    width = max(len(probe["name"]) for probe in found["probes"])
    lines += ["", f"  {'Probe':{width}}  {'Accuracy (95% interval)':23}  Baseline"]
    for probe in found["probes"]:
        estimate = Estimate(probe["accuracy"], probe["low"], probe["high"], probe["items"])
        finding = {"above": "SHORTCUT", "below": "BELOW CHANCE", "": ""}[probe["direction"]]
        finding = "unsettled" if probe.get("unsettled") else finding
        row = f"  {probe['name']:{width}}  {estimate!s:23}  {probe['baseline']:<8.1%}  {finding}"
        lines.append(row.rstrip())
    lines += ["", f"{found['hard']:,} examples are hard: the probes that read one side miss them."]
    lines += [
        f"  {probe['name']} solves {Estimate(**probe['hard_solved'])} of them."
        for probe in found["probes"]
        if probe["hard_solved"]
    ]
    return "\n".join([*lines, "", *found["verdict"]])
