"""`evaluate` beside lm-evaluation-harness, which runs its own HellaSwag task on a local file."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import Result, note, timed, yardstick
from hellaswag.evaluation.evaluating import zero_shot
from hellaswag.formats.datasets import read_dataset

MODEL, ITEMS, BATCH_SIZES = "distilbert/distilgpt2", 300, (8, 32)
_SCRIPT = """
import json, sys, time
import lm_eval
from lm_eval.models.huggingface import HFLM
from lm_eval.api.task import ConfigurableTask
from lm_eval.tasks.hellaswag.utils import process_docs

model, data, batch_size, out = sys.argv[1:]
task = ConfigurableTask(config={
    "task": "local", "dataset_path": "json", "dataset_kwargs": {"data_files": {"validation": data}},
    "validation_split": "validation", "output_type": "multiple_choice", "num_fewshot": 0,
    "process_docs": process_docs, "doc_to_text": "{{query}}", "doc_to_target": "{{label}}",
    "doc_to_choice": "choices", "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
})
started = time.perf_counter()
scorer = HFLM(model, device="cpu", dtype="float32", batch_size=int(batch_size))
found = lm_eval.evaluate(scorer, {"local": task}, bootstrap_iters=0)
seconds = time.perf_counter() - started
rows = sorted(found["samples"]["local"], key=lambda row: row["doc_id"])
rows = [[[float(r[0]) for r in row["filtered_resps"]], row["acc"], row["acc_norm"]] for row in rows]
open(out, "w").write(json.dumps([seconds, rows]))
"""


def against_the_harness(data: Path) -> list[Result]:
    """Each is timed from loading the model to its figures. The harness gets its best batch size."""
    from hellaswag.neural.loading import resolve

    resolve(MODEL, "generator")
    python = yardstick("lm-eval[hf]==0.4.13", "torch==2.13.0") / "python"
    lines = (data / "hellaswag" / "val_original_layout.jsonl").read_text().splitlines(True)
    with tempfile.TemporaryDirectory() as folder:
        items, out, runs = Path(folder, "items.jsonl"), Path(folder, "out.json"), []
        items.write_text("".join(lines[:ITEMS]))
        quiet = {"HF_DATASETS_CACHE": folder, "HF_HUB_OFFLINE": "1", "TQDM_DISABLE": "1"}
        for size in BATCH_SIZES:
            command = [str(part) for part in (python, "-c", _SCRIPT, MODEL, items, size, out)]
            subprocess.run(command, check=True, env=os.environ | quiet)
            runs.append(json.loads(out.read_text()))
            note(f"The harness took {runs[-1][0]:.1f} s at a batch size of {size}.")
        ours, seconds = timed(lambda: zero_shot(read_dataset(items), MODEL))
    baseline, rows = min(runs)
    sums, *credits = map(np.array, zip(*rows, strict=True))
    same = [
        ours.dataset.credits(t) == c for t, c in zip(ours.tables.values(), credits, strict=True)
    ]
    agreed, gap = int(np.all(same, 0).sum()), np.abs(ours.tables["acc"] - sums).max()
    figures = f"acc {ours.accuracy('acc')}, acc_norm {ours.accuracy()}"
    return [
        Result(
            "Items on which lm-eval agrees",
            f"{agreed}; log-likelihoods within {gap:.4f}; {figures}",
            f"all {ITEMS}",
            bool(agreed == ITEMS and gap < 0.01),
        ),
        Result(
            "Seconds against lm-eval's",
            f"{seconds:.1f} against {baseline:.1f}: {baseline / seconds:.1f}x",
            "1.5x",
            baseline >= 1.5 * seconds,
        ),
    ]
