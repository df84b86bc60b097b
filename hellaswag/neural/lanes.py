"""Inference on a CPU, a batch to a core.

Torch splits each operation over its threads, which pays for large products and little else. Whole
batches side by side keep every core busy, and the result no longer depends on their number.
"""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")


def side_by_side(
    work: Callable[[T], R], batches: Sequence[T], device: torch.device
) -> Generator[R, None, None]:
    """In order. `work` must be safe to run on several threads, and sets its own grad mode."""
    cores = torch.get_num_threads()
    if device.type != "cpu" or cores == 1:
        yield from map(work, batches)
        return
    pool = ThreadPoolExecutor(cores, initializer=_use_one_thread)
    try:
        yield from pool.map(work, batches)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _use_one_thread() -> None:
    torch.get_num_threads()  # a thread's first call sets it up, and would undo the next line
    torch.set_num_threads(1)
