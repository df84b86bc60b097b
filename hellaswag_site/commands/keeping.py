"""Looking after the stored data."""

from argparse import Namespace

from hellaswag_site import backups
from hellaswag_site.commands.output import ProgressLine, note, result


def migrate(arguments: Namespace) -> None:
    """Every command that opens the database has done so by now."""
    result(arguments, {"migrated": True}, "The database is up to date.")


def backup(arguments: Namespace) -> None:
    with ProgressLine() as line:
        made = backups.back_up(arguments.file, line.update)
    note("It holds the test labels and the password hashes. Keep it private.")
    result(arguments, made.to_json(), f"Wrote {made} to {arguments.file}.")


def restore(arguments: Namespace) -> None:
    with ProgressLine() as line:
        restored, notes = backups.restore(arguments.file, line.update)
    for text in notes:
        note(text)
    result(arguments, restored.to_json(), f"Restored {restored}.")
