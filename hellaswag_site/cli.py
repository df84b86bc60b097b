"""The `hellaswag` command: running it, and how it ends."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module

from hellaswag.errors import DISK_FULL, WorkbenchError, is_disk_full
from hellaswag_site.arguments import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # results are data, whatever the locale
    module, name = arguments.handler.split(".")
    try:
        standalone = module in ("files", "auditing", "evaluating")
        needs_database = not standalone or getattr(arguments, "project", None)
        with (
            import_module("hellaswag_site.startup").database() if needs_database else nullcontext()
        ):
            getattr(import_module(f"hellaswag_site.commands.{module}"), name)(arguments)
        sys.stdout.flush()
    except WorkbenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nStopped. Run the same command again to go on.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as in `hellaswag read FILE | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if not is_disk_full(error):
            raise
        print(f"Error: {DISK_FULL}", file=sys.stderr)
        return 1
    return 0
