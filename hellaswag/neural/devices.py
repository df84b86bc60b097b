"""Where models run, in what precision, and how batches are fitted into memory."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@functools.cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
        native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return torch.bfloat16 if native else torch.float32


def cast_parameters(model: torch.nn.Module, dtype: torch.dtype) -> None:
    """And not its buffers: rotary angles need float32."""
    for parameter in model.parameters():
        parameter.data = parameter.data.to(dtype)


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)


def token_budget(device: torch.device) -> int:
    """Padded tokens in one forward pass. A CPU is fastest when the batch fits its cache."""
    return 32_768 if device.type == "cuda" else 1_024


def by_tokens(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices in batches of similar length, each within `budget` once it is padded."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def halving(work: Callable[[Sequence[T]], list[R]], batch: Sequence[T]) -> list[R]:
    """Run `work` on the batch, or on its halves when memory runs out."""
    try:
        return work(batch)
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
    # Outside the handler, whose traceback would keep the failed batch's tensors alive.
    torch.cuda.empty_cache()
    middle = len(batch) // 2
    return halving(work, batch[:middle]) + halving(work, batch[middle:])


def pad(
    rows: Sequence[Sequence[int]], fill: int, device: torch.device, *, left: bool = False
) -> torch.Tensor:
    width = max(map(len, rows))
    padded = [
        [fill] * (width - len(row)) + list(row) if left else list(row) + [fill] * (width - len(row))
        for row in rows
    ]
    return torch.tensor(padded, device=device)
