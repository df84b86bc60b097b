"""What the benchmarks share: their arguments, their text, and how they report."""

import argparse
import os
import platform
import subprocess
import sys
import time
import venv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from hellaswag.formats.reading import Reader
from hellaswag.screening import Prompt
from hellaswag.text import normalise_ending

T = TypeVar("T")
ROOT = Path(__file__).resolve().parent.parent


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    arguments.add_argument("--check", action="store_true", help="exit non-zero on a missed target")
    return arguments


def real_prompts(data: Path, count: int) -> list[Prompt]:
    """ActivityNet Captions (Krishna et al. 2017), or else the bundled, model-written sample."""
    path = data / "activitynet" / "pairs.csv.gz"
    if not path.exists():
        note(f"{path} is absent, so the bundled sample is used.")
        path = ROOT / "hellaswag" / "sample" / "passages.jsonl"
    return [
        Prompt(record.context, normalise_ending(record.endings[0], record.context), record.category)
        for record in Reader(path, limit=count)
    ]


def timed(work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Result:
    work: str
    figures: str
    target: str
    met: bool


def report(results: Sequence[Result], check: bool) -> None:
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | Measured | Target | Met |\n|---|---|---|---|")
    for result in results:
        met = "yes" if result.met else "NO"
        print(f"| {result.work} | {result.figures} | {result.target} | {met} |")
    if check and not all(result.met for result in results):
        sys.exit(1)


def yardstick(requirement: str, companion: str = "gunicorn") -> Path:
    """The `bin` folder of an environment with another project's package, made on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "hellaswag-benchmarks" / requirement
    if not (folder / "installed").exists():
        note(f"Installing {requirement} into {folder}.")
        venv.create(folder, with_pip=True, clear=True)
        install = [folder / "bin" / "pip", "install", "-q", requirement, companion]
        subprocess.run([*map(str, install)], check=True, stdout=sys.stderr)
        (folder / "installed").touch()
    return folder / "bin"
