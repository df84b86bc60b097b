"""The one fine-tuning loop that generators and discriminators share."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from hellaswag.datasets import Dataset
from hellaswag.neural.devices import autocast, token_budget
from hellaswag.progress import Progress
from hellaswag.settings import Training

T = TypeVar("T")


def train(
    model: torch.nn.Module,
    examples: Sequence[T],
    loss: Callable[[Sequence[T]], torch.Tensor],
    length: Callable[[T], int],
    settings: Training,
    dtype: torch.dtype,
    rng: np.random.Generator,
    progress: Progress,
) -> None:
    """AdamW with linear warm-up and decay. `loss` returns the mean over its examples.

    `length` gives an example's tokens. A batch goes through in pieces that fit the token budget.
    """
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    device = parameters[0].device
    torch.manual_seed(int(rng.integers(2**62)))
    rate = math.exp(rng.uniform(*np.log(settings.learning_rate)))
    lengths = np.array([length(example) for example in examples])
    batches: list[np.ndarray] = []
    while len(batches) < max(
        settings.epochs * math.ceil(len(examples) / settings.batch_size), settings.least_updates
    ):
        batches += shuffled_batches(lengths, settings.batch_size, rng)
    optimiser = torch.optim.AdamW(parameters, lr=rate, weight_decay=0.01, fused=True)
    warm_up = max(1.0, settings.warm_up * len(batches))
    pieces = 1
    model.train(settings.dropout)
    for step, batch in enumerate(batches):
        for group in optimiser.param_groups:
            group["lr"] = rate * min(
                (step + 1) / warm_up, (len(batches) - step) / max(1.0, len(batches) - warm_up)
            )
        fitting = max(1, round(lengths[batch].sum() / token_budget(device)))
        while True:
            optimiser.zero_grad()
            try:
                for piece in np.array_split(batch, min(fitting * pieces, len(batch))):
                    with autocast(device, dtype):
                        value = loss([examples[index] for index in piece])
                    (value * len(piece) / len(batch)).backward()
                break
            except torch.OutOfMemoryError:
                # Gradients of the pieces add up, so the update keeps its size.
                if fitting * pieces >= len(batch):
                    raise
                pieces *= 2
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        progress((step + 1) / len(batches))
    optimiser.zero_grad()
    model.eval()


def shuffled_batches(lengths: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One epoch, in batches of roughly equal lengths, which waste little on padding."""
    order = np.argsort(lengths * rng.uniform(0.9, 1.1, len(lengths)), kind="stable")
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    return [batches[index] for index in rng.permutation(len(batches))]


def _log_shares(logits: torch.Tensor, sizes: list[int]) -> torch.Tensor:
    table = pad_sequence(list(logits.float().split(sizes)), True, padding_value=-math.inf)
    return table.log_softmax(1)


def choice_loss(logits: torch.Tensor, sizes: list[int]) -> torch.Tensor:
    """Cross-entropy of flat logits, cut into questions of `sizes` whose first ending is true."""
    return -_log_shares(logits, sizes)[:, 0].mean()


def label_loss(logits: torch.Tensor, dataset: Dataset, rows: Sequence[int]) -> torch.Tensor:
    """The same for these examples of a dataset, given a logit for each ending or each class."""
    shares = _log_shares(logits.flatten(), dataset.sizes[list(rows)].tolist())
    return -shares[torch.arange(len(rows)), torch.tensor(dataset.labels[list(rows)])].mean()
