"""The discriminators of one round, trained and stored together."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hellaswag.discriminators.base import Discriminator, Question
from hellaswag.discriminators.catalogue import create
from hellaswag.filtering.cases import Case, Load
from hellaswag.progress import Progress, portion, silent
from hellaswag.seeds import derive_rng, derive_seed
from hellaswag.settings import Filtering
from hellaswag.verdicts import NEEDED_WRONG

Panel = dict[str, Discriminator]
_DRAWN = 8  # candidates an item, for the detector


def train_panel(
    names: Sequence[str],
    keys: Sequence[int],
    load: Load,
    settings: Filtering,
    seed: int,
    progress: Progress = silent,
) -> Panel:
    """Each starts afresh, on every item's true ending and three of its wrong ones.

    The detector takes random candidates instead. Wrong endings that were chosen to hide a
    machine's marks teach little about those marks, long before they are gone.
    """
    rng = derive_rng(seed, "training")
    if settings.max_training_items and len(keys) > settings.max_training_items:
        keys = sorted(rng.choice(keys, settings.max_training_items, replace=False).tolist())
    chosen, drawn = [], []
    for case in load(keys):
        chosen.append(case.question(rng.permutation(case.wrong)[:NEEDED_WRONG].tolist()))
        if "detector" in names:
            drawn.append(_from_the_pool(case, seed))
    panel = {name: create(name, settings.encoder) for name in names}
    for index, (name, discriminator) in enumerate(panel.items()):
        # The last is the costly one, so it gets the whole of the progress bar.
        report = progress if index == len(panel) - 1 else portion(progress, 0, 1000)
        discriminator.fit(drawn if name == "detector" else chosen, derive_seed(seed, name), report)
    return panel


def _from_the_pool(case: Case, seed: int) -> Question:
    pool = derive_rng(seed, "detector", case.key).permutation([*case.wrong, *case.unassigned()])
    read = replace(case, vectors={"fluency": case.vectors["fluency"]})  # the rest would fill memory
    return read.question(pool[:_DRAWN].tolist())


def dump_panel(panel: Panel) -> bytes:
    arrays = {
        f"{name}/{key}": array
        for name, discriminator in panel.items()
        for key, array in discriminator.get_weights().items()
    }
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def load_panel(data: bytes, settings: Filtering) -> Panel:
    weights: dict[str, dict[str, np.ndarray]] = {}
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        for path, array in arrays.items():
            name, _, key = path.partition("/")
            weights.setdefault(name, {})[key] = array
    panel = {name: create(name, settings.encoder) for name in weights}
    for name, discriminator in panel.items():
        discriminator.set_weights(weights[name])
    return panel
