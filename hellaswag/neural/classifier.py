"""Any encoder, fine-tuned as a cross-encoder on a multiple-choice set or on entailment pairs."""

import copy
from collections.abc import Sequence

import numpy as np
import torch

from hellaswag.datasets import Dataset
from hellaswag.discriminators.base import Question
from hellaswag.neural import devices
from hellaswag.neural.encoders import precision, pretrained
from hellaswag.neural.encoding import Row
from hellaswag.neural.training import label_loss, train
from hellaswag.progress import Progress, portion
from hellaswag.seeds import derive_rng
from hellaswag.settings import Encoder, Training

EPOCHS = 2
_NARROW = 512  # a model under this width takes a higher learning rate


def _questions(dataset: Dataset) -> list[Question]:
    return [Question("", example.left, example.options) for example in dataset.examples]


def fine_tune_and_score(
    name: str,
    epochs: int | None,
    examples: Dataset,
    tests: Sequence[Dataset],
    seed: int,
    progress: Progress,
) -> list[np.ndarray]:
    settings = Encoder(name, Training(EPOCHS, 16, (0, 0)), max_tokens=256, fast=False)
    original, encoding = pretrained(settings)
    torch.manual_seed(seed)
    device, width = devices.best_device(), original.config.hidden_size
    encoder, head = copy.deepcopy(original), torch.nn.Linear(width, len(examples.classes) or 1)
    rows = [encoding.rows(question) for question in _questions(examples)]

    def loss(batch: Sequence[int]) -> torch.Tensor:
        flat: list[Row] = [row for number in batch for row in rows[number]]
        return label_loss(head(encoding.pool(encoder, flat)), examples, batch)

    rate = 1e-4 if width < _NARROW else 2e-5
    train(
        torch.nn.ModuleList([encoder, head]).to(device),
        range(len(rows)),
        loss,
        lambda number: sum(map(len, rows[number])),
        Training(epochs or EPOCHS, 16, (rate, rate), least_updates=20, dropout=width >= _NARROW),
        precision(settings, device),
        derive_rng(seed),
        lambda share: progress(0.9 * share),
    )
    return [
        test.table(encoding.apply(encoder, _questions(test), head, report).numpy())
        for number, test in enumerate(tests)
        for report in [portion(portion(progress, 9, 10), number, len(tests))]
    ]
