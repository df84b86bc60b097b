"""The commands and their arguments."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from hellaswag.evaluation.baselines import ABLATIONS, KINDS
from hellaswag.presets import DISCRIMINATORS, PRESETS

Parser = argparse.ArgumentParser


def _whole(least: int, most: int = 2**31 - 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(
                f"'{text}' is not a whole number from {least} to {most}"
            )
        return int(text)

    return parse


def _confidence(text: str) -> float:
    if not re.fullmatch(r"0?\.[5-9]\d*", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a fraction from 0.5 to below 1")
    return float(text)


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def _reading_options(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "--columns",
        default="",
        metavar="FIELD=COLUMN,...",
        help="such as 'context=Scene, endings=A+B'",
    )
    add("--labels", type=Path, metavar="FILE", help="a second file, with a label a line")
    add("--labels-from", type=int, choices=(0, 1), help="the number of the first ending")
    add("--sheet", default="", help="of a workbook; default: the first that is understood")
    add("--encoding", help="for a file that is not Unicode, such as cp1251")


def _file_options(parser: Parser, *, optional: bool = False) -> None:
    add = parser.add_argument
    add(
        "file", type=Path, nargs="?" if optional else None, help="CSV, xlsx, JSONL, Parquet or text"
    )
    add("--ending-sentences", type=int, choices=(1, 2, 3), default=1, help="when cutting passages")
    _reading_options(parser)
    add("--skip-bad-rows", action="store_true", help="leave bad rows out, and list them")
    add("--limit", type=_whole(1), metavar="N", help="take N items, sampled across sources")
    add("--seed", type=_whole(0), default=0, metavar="S")


def _model_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--preset", choices=PRESETS, help="default: quick, or standard with an NVIDIA GPU")
    add("--generator", metavar="MODEL", help="a causal model's hub name or folder")
    add("--server", action="store_true", help="the generator is on GENERATION_SERVER_URL")
    add("--no-fine-tune", action="store_true", help="use the generator as it is")
    add("--drafts", type=_whole(8, 4096), metavar="N", help="endings written for each item")
    add("--discriminator", metavar="MODEL", help="an encoder's hub name or folder")
    add(
        "--panel",
        type=_names,
        metavar="A,B",
        help=f"filter with only these of: {', '.join(DISCRIMINATORS)}",
    )
    add("--also", type=_names, default=(), metavar="A,B", help="add these to the preset's panel")
    add("--rounds", type=_whole(1, 1000), metavar="N", help="the most rounds in each stage")
    add("--no-paraphrase-screen", action="store_true", help="with --panel: embed nothing")
    add("--no-judges", action="store_true", help="skip the final check by fresh judges")


def _policy_options(parser: Parser) -> None:
    add = parser.add_argument
    switch = argparse.BooleanOptionalAction
    add("--min-votes", type=_whole(1, 25), metavar="N", help="for each showing (default 2)")
    add("--max-votes", type=_whole(1, 25), metavar="N", help="while in doubt (default 7)")
    add("--votes", type=_whole(1, 25), metavar="N", help="both of those at once")
    add("--confidence", type=_confidence, metavar="P", help="at which to stop (default 0.92)")
    add("--majority", action=switch, help="count votes alike, instead of weighing them")
    add("--quiz-size", type=_whole(0, 20), metavar="N", help="questions (default 5)")
    add("--check-every", type=_whole(0, 100), metavar="N", help="tasks (default 10; 0: never)")
    add("--pause-careless", action=switch, help="give flagged people no tasks (the default)")
    add(
        "--max-showings",
        type=_whole(1, 10),
        metavar="N",
        help="before an item is dropped (default 3)",
    )
    add("--allow-repeats", action=switch, help="a person may see a source twice")
    add("--batch-size", type=_whole(1, 5000), metavar="N", help="items sent at a time")
    add("--target", type=_whole(0), metavar="N", help="stop at N approved items (0: never)")
    add("--retrain-every", type=_whole(0), metavar="N", help="approvals (0: never)")


def _dataset_options(parser: Parser, *, subject: bool = True) -> None:
    add = parser.add_argument
    if subject:
        add("file", type=Path, nargs="?", help="items, entailment pairs or an exported release")
        add("--project", metavar="NAME", help="its items now, in place of a file")
        add("--version", type=_whole(1), metavar="N", help="that release of the project")
    _reading_options(parser)
    add("--limit", type=_whole(1), metavar="N", help="take N examples of each file")
    add("--seed", type=_whole(0), default=0, metavar="S")


def _baseline_options(parser: Parser, default: str | None) -> None:
    add = parser.add_argument
    add("--baseline", choices=KINDS, default=default, help="a model to train")
    add("--model", help="a causal model; for a baseline, the encoder or the source of word vectors")
    add("--vectors", type=Path, metavar="FILE", help="word2vec or GloVe")
    add(
        "--without", type=_names, default=(), metavar="A,B", help=f"DeIsTe's {', '.join(ABLATIONS)}"
    )
    add("--epochs", type=_whole(1, 100), metavar="N", help="at most")


def _examining_commands(command: Callable[..., Parser]) -> None:
    audit = command("audit", "auditing.audit", "Look for shortcuts.", project=False)
    _dataset_options(audit)
    add = audit.add_argument
    add("--test", type=Path, metavar="FILE", help="score on this, in place of cross-validation")
    add("--model", metavar="ENCODER", help="also fine-tune this on each partial input")
    add("--html", type=Path, metavar="FILE", help="write the report")
    add("--hard", type=Path, metavar="FILE", help="write the hard subset, as JSONL")
    add("--items", type=Path, metavar="FILE", help="write each item's predictability, as CSV")

    evaluate = command("evaluate", "evaluating.evaluate", "Score a model.", project=False)
    _dataset_options(evaluate)
    _baseline_options(evaluate, None)
    add = evaluate.add_argument
    add("--without-context", action="store_true", help="also score with the context removed")
    add("--train", type=Path, metavar="FILE", help="for a baseline; default: its own training part")
    add("--predictions", type=Path, metavar="FILE", help="score these answers")
    add("--misses", type=Path, metavar="FILE", help="write what it got wrong, as JSONL")

    transfer = command(
        "transfer", "evaluating.transfer", "Train on each, test on all.", project=False
    )
    transfer.add_argument("files", nargs="+", metavar="[TRAIN,]FILE")
    _dataset_options(transfer, subject=False)
    _baseline_options(transfer, "encoder")
    results = command("results", "evaluating.results", "Print a release's table of results.")
    results.add_argument("--version", type=_whole(1), metavar="N", help="default: the latest")
    for sub in (transfer, results):
        sub.add_argument("--format", choices=("md", "csv", "tex"), default="md")


def build_parser() -> Parser:
    parser = Parser(
        prog="hellaswag", description="Turn your text into a hard, validated benchmark."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, summary: str, *, project: bool = True) -> Parser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(handler=handler, command=name)
        sub.add_argument("--json", action="store_true", help="print the result as one JSON object")
        if project:
            sub.add_argument("--project", required=True, metavar="NAME")
        return sub

    serve = command("serve", "serving.serve", "Run the site and its workers.", project=False)
    serve.add_argument("--port", type=_whole(0, 65535), default=8000)
    serve.add_argument("--no-sample", action="store_true", help="do not build the sample project")
    serve.add_argument("--no-worker", action="store_true", help="workers are started elsewhere")
    worker = command("worker", "workers.worker", "Run background jobs.", project=False)
    worker.add_argument("--queues", type=_names, default=("gpu", "cpu", "crowd"), metavar="A,B")
    command("scheduler", "workers.scheduler", "Send batches, and rescue jobs.", project=False)
    health = command("health", "workers.health", "Fail unless it is well.", project=False)
    health.add_argument("process", choices=("worker", "scheduler"))

    _file_options(command("read", "files.read", "Print a file as it is understood.", project=False))
    _file_options(command("import", "building.import_", "Store a file's items, all or nothing."))
    build = command("build", "building.build", "Import, generate and filter. Run again to resume.")
    _file_options(build, optional=True)
    _model_options(build)
    build.add_argument("--again", action="store_true", help="filter unsent items once more")

    validate = command("validate", "validating.validate", "Send filtered items to people.")
    _policy_options(validate)
    validate.add_argument("--pause", action="store_true", help="send no more items")
    command("rate", "rating.rate", "Rate tasks in the terminal.").add_argument(
        "--user", default="admin"
    )
    simulate = command("simulate", "validating.simulate", "Validate with simulated annotators.")
    _policy_options(simulate)
    simulate.add_argument("--seed", type=_whole(0), default=0, metavar="S")
    command("retrain", "validating.retrain", "Retrain on approved items, and filter again.")

    export = command("export", "exporting.export", "Freeze a release, and write it to a folder.")
    export.add_argument("--out", required=True, metavar="DIR", help="or s3://BUCKET/PREFIX")
    export.add_argument("--also", type=_names, default=(), metavar="A,B", help="parquet, swag")
    export.add_argument("--unvalidated", action="store_true", help="include items not yet approved")
    export.add_argument("--no-judges", action="store_true", help="skip the judges and the audit")
    export.add_argument("--version", type=_whole(1), metavar="N", help="write an earlier release")

    describe = command("describe", "exporting.describe", "Set what a release's card says of it.")
    for name in ("description", "sources", "licence", "authors", "homepage"):
        describe.add_argument(f"--{name}", metavar="TEXT")

    aggregate = command("aggregate", "files.aggregate", "Turn votes into labels.", project=False)
    aggregate.add_argument("file", type=Path, help="CSV or JSONL with item, worker and label")
    aggregate.add_argument("--replay", action="store_true", help="stop early, as a campaign does")
    aggregate.add_argument("--majority", action="store_true", help="count votes alike")
    aggregate.add_argument("--encoding", help="for a file that is not Unicode")
    command("annotators", "quality.annotators", "List annotators and their reliability.")
    for name, summary in (
        ("exclude", "Stop counting an annotator's votes, and ask others."),
        ("trust", "Let an annotator work despite the quiz or a flag."),
        ("erase", "Erase a worker's identity for good, and keep their votes."),
    ):
        change = command(name, "quality.change_annotator", summary)
        change.add_argument(
            "annotator", help="a username, a worker's id, or a number from `annotators`"
        )
        if name != "erase":
            change.add_argument("--undo", action="store_true")
    command("faults", "quality.faults", "Print what people found wrong with items, as CSV.")
    measure = command("measure", "quality.measure", "Measure human accuracy on a release.")
    measure.add_argument("--version", type=_whole(1), metavar="N", help="default: the latest")
    measure.add_argument("--items", type=_whole(1, 10_000), default=200, metavar="N")

    _examining_commands(command)

    crowds = command("crowds", "paying.crowds", "List a project's crowds and their spending.")
    crowds.add_argument("--reconcile", action="store_true", help="first check and pay what is due")
    rehearse = command("rehearse", "rehearsing.rehearse", "Try a paid study against a stand-in.")
    rehearse.add_argument("--crowd", choices=("mturk", "prolific"), required=True)
    rehearse.add_argument("--sittings", type=_whole(1, 50), default=8, metavar="N", help="at most")
    rehearse.add_argument("--walk", action="store_true", help="be the worker, in a browser")
    hooks = command(
        "prolific-webhooks",
        "paying.prolific_webhooks",
        "Have Prolific report changes at once.",
        project=False,
    )
    hooks.add_argument("--new-secret", action="store_true", help="replace the workspace's secret")

    command("status", "inspecting.status", "Show where a project stands.")
    command("projects", "inspecting.projects", "List the projects.", project=False)
    command("jobs", "inspecting.jobs", "List a project's jobs.")
    for name, summary in (("cancel", "Stop a job."), ("resume", "Go on with a stopped job.")):
        command(name, f"inspecting.{name}", summary, project=False).add_argument(
            "job", type=_whole(1)
        )

    invite = command("invite", "people.invite", "Add a member, with an account if they have none.")
    invite.add_argument("--role", choices=("annotator", "reviewer", "owner"), default="annotator")
    link = command("link", "people.link", "Print a link that signs a user in once.", project=False)
    for sub in (invite, link):
        sub.add_argument("username")
        sub.add_argument("--site", help="the site's address; default: PUBLIC_URL, or port 8000")
    link.add_argument("--reset", action="store_true", help="they choose a new password there")
    token = command("token", "people.token", "Print a new API token for a user.", project=False)
    token.add_argument("username")
    token.add_argument("--name", default="From the command line", help="what it is for")

    command("migrate", "keeping.migrate", "Create or upgrade the database.", project=False)
    for name, summary in (
        ("backup", "Write the database and all stored files to one file."),
        ("restore", "Fill an empty installation from a backup."),
    ):
        command(name, f"keeping.{name}", summary, project=False).add_argument("file", type=Path)
    return parser
