"""The fine-tuned transformer discriminator, and its twin that never sees the context."""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from hellaswag.discriminators.base import Question, by_question
from hellaswag.neural import devices
from hellaswag.neural.encoders import for_scoring, precision, pretrained
from hellaswag.neural.encoding import Row
from hellaswag.neural.training import choice_loss, train
from hellaswag.progress import Progress, silent
from hellaswag.seeds import derive_rng
from hellaswag.settings import Encoder


class Transformer:
    """One logit for each ending, trained by a softmax over a question's endings.

    `exact` scores in float32, as a reference for the faster precisions.
    """

    def __init__(
        self, settings: Encoder, *, endings_only: bool = False, exact: bool = False
    ) -> None:
        self._settings, self._endings_only, self._exact = settings, endings_only, exact
        self._pretrained, self._encoding = pretrained(settings)
        self._device = devices.best_device()
        self._model = torch.nn.ModuleDict()
        self._scorer: Any = None

    def _restart(self) -> None:
        encoder = copy.deepcopy(self._pretrained)
        if self._settings.fast:
            # Half of a small model's weights, of which a batch touches almost none.
            encoder.get_input_embeddings().requires_grad_(False)
        head = torch.nn.Linear(encoder.config.hidden_size, 1, bias=False)
        torch.nn.init.zeros_(head.weight)
        self._model = torch.nn.ModuleDict({"encoder": encoder, "head": head}).to(self._device)
        self._scorer = None

    def _inputs(self, questions: Sequence[Question]) -> Sequence[Question]:
        if not self._endings_only:
            return questions
        return [dataclasses.replace(question, context="") for question in questions]

    def fit(self, questions: Sequence[Question], seed: int, progress: Progress = silent) -> None:
        self._restart()
        encoder, head = self._model["encoder"], self._model["head"]
        rng = derive_rng(seed)
        torch.manual_seed(seed)
        torch.nn.init.normal_(head.weight, std=0.02)  # type: ignore[arg-type]

        def loss(batch: Sequence[list[Row]]) -> torch.Tensor:
            vectors = self._encoding.pool(encoder, [row for rows in batch for row in rows])
            sizes = [sum(len(row.endings) for row in rows) for rows in batch]
            return choice_loss(head(vectors)[:, 0], sizes)

        examples = [self._encoding.rows(question) for question in self._inputs(questions)]
        train(
            self._model,
            examples,
            loss,
            lambda rows: sum(map(len, rows)),
            self._settings.training,
            precision(self._settings, self._device),
            rng,
            progress,
        )

    def score(self, questions: Sequence[Question], progress: Progress = silent) -> list[np.ndarray]:
        if not questions:
            return []
        if self._scorer is None:
            encoder = self._model["encoder"].eval()
            self._scorer = encoder if self._exact else for_scoring(encoder, self._settings)
        # The head stays in float32, where close scores do not round into ties.
        scores = self._encoding.apply(
            self._scorer, self._inputs(questions), self._model["head"], progress
        )
        return by_question(scores[:, 0].numpy(), questions)

    def get_weights(self) -> dict[str, np.ndarray]:
        return {
            name: parameter.detach().float().cpu().numpy()
            for name, parameter in self._model.named_parameters()
            if parameter.requires_grad
        }

    def set_weights(self, weights: dict[str, np.ndarray]) -> None:
        self._restart()
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        self._model.load_state_dict(tensors, strict=False)
