"""`hellaswag import` into PostgreSQL: its speed beside Label Studio's, and its peak memory."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path[0] = str(Path(__file__).resolve().parent.parent)

from benchmarks import campaigns, peers
from benchmarks.common import ROOT, Result, note, parser, report, timed
from benchmarks.services import postgres

ITEMS = 100_000
# A process's own record of its peak, since the kernel's count for a child starts at its parent's.
_MEASURED = """
import sys
from hellaswag_site.cli import main
status = main(sys.argv[1:])
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
sys.exit(status)
"""


def ours(path: Path, count: int) -> tuple[float, float]:
    """Seconds for the whole command, and its peak in MB."""
    with postgres() as url, tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"HELLASWAG_HOME": home, "DATABASE_URL": url, "REDIS_URL": ""}

        def run(*arguments: str) -> list[bytes]:
            command = [sys.executable, "-c", _MEASURED, *arguments, "--json"]
            return subprocess.check_output(command, env=environment, cwd=ROOT).splitlines()

        run("migrate")
        (result, peak), seconds = timed(lambda: run("import", str(path), "--project", "p"))
    if (added := json.loads(result)["added"]) != count:
        raise RuntimeError(f"{added:,} of {count:,} rows were imported.")
    note(f"{count:,} rows of {path.name}: {seconds:.0f} s, {int(peak) / 1024:.0f} MB.")
    return seconds, int(peak) / 1024


def peak_for_pairs(rows: list[dict[str, Any]], count: int, folder: Path) -> float:
    """Each row is its own source, which is the most that the splits can have to deal."""
    with (path := folder / "pairs.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["context", "ending", "category"])
        for number in range(count):
            row = rows[number % len(rows)]
            writer.writerow([f"{row['ctx']} [{number}]", row["endings"][0], row["activity_label"]])
    return ours(path, count)[1]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=("speed", "memory"))
    given, results = options.parse_args(), []
    rows = campaigns.rows(given.data, 5000)
    rows = [
        row | {"ctx": f"{row['ctx']} ({n})", "endings": row["endings"][:6], "source_id": str(n)}
        for n in range(ITEMS)
        for row in [rows[n % len(rows)]]
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if given.only != "memory":
            (path := folder / "items.json").write_text(json.dumps(rows))
            seconds, theirs = ours(path, ITEMS)[0], peers.label_studio_import(rows, folder)
            figures = f"{seconds:.1f} against {theirs:.1f}: {theirs / seconds:.1f}x"
            work = f"Seconds for {ITEMS:,} items of six endings, against Label Studio"
            results.append(Result(work, figures, "2x", theirs >= 2 * seconds))
        if given.only != "speed":
            small, large = (peak_for_pairs(rows, n, folder) for n in (ITEMS, 10 * ITEMS))
            figures = f"{large:.0f} against {small:.0f}: {large / small:.2f}x"
            work = f"Peak MB at {10 * ITEMS:,} rows, against a tenth"
            results.append(Result(work, figures, "1.2x at most", large <= 1.2 * small))
    report(results, given.check)


if __name__ == "__main__":
    main()
