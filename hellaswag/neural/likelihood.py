"""A causal model's log-likelihood of each answer, token for token as lm-evaluation-harness has it.

For the families in `shared_prompts`, a query is read once for all its answers, and only the
answers' positions go through the output layer.
"""

import functools
from collections.abc import Sequence
from contextlib import closing

import numpy as np
import torch
from torch.nn import functional

from hellaswag.evaluation.prompts import Request
from hellaswag.neural import devices, lanes, loading, shared_prompts
from hellaswag.neural.encoding import Row
from hellaswag.progress import Progress, silent

_USUAL_WINDOW = 2048  # the harness's, for a model that names none
_LOGITS_AT_ONCE = 512  # positions


class Scorer:
    def __init__(self, name: str) -> None:
        model, self._tokenizer = loading.load(name, "generator")
        self._device = devices.best_device()
        if self._device.type == "cuda":
            devices.cast_parameters(model, devices.fast_dtype(self._device))
        loading.fuse_activations(model)
        self._model = model.to(self._device)
        self._window = getattr(model.config, "max_position_embeddings", _USUAL_WINDOW)
        self.shares = shared_prompts.supports(model)

    def log_likelihoods(
        self, requests: Sequence[Request], progress: Progress = silent
    ) -> np.ndarray:
        """Of every answer of every request, in order."""
        rows = [row for request in requests for row in self._rows(*request)]
        budget = devices.token_budget(self._device)
        batches = list(devices.by_tokens([len(row) for row in rows], budget))
        work = functools.partial(devices.halving, self._score)
        done = lanes.side_by_side(
            work, [[rows[n] for n in batch] for batch in batches], self._device
        )
        sums: dict[int, list[float]] = {}
        with closing(done):
            for batch, values in zip(batches, done, strict=True):
                sums.update(zip(batch, values, strict=True))
                progress(len(sums) / len(rows))
        return np.array([value for number in range(len(rows)) for value in sums[number]])

    def _rows(self, query: str, answers: list[str]) -> list[Row]:
        tokenizer = self._tokenizer
        if query.strip():
            # An answer is the tokens beyond the query's own count, when both are encoded together.
            texts = [query.rstrip(), *(f"{query} {answer}" for answer in answers)]
            context, *wholes = tokenizer(texts)["input_ids"]
            endings = [whole[len(context) :] for whole in wholes]
        else:
            start = tokenizer.bos_token_id
            context = [tokenizer.eos_token_id if start is None else start]
            endings = tokenizer([f" {a}" for a in answers], add_special_tokens=False)["input_ids"]
        kept = [tuple(ending[: self._window]) for ending in endings]
        if self.shares and len(context) + sum(map(len, kept)) <= self._window:
            return [Row(tuple(context), tuple(kept))]
        return [Row(tuple(context[-(self._window + 1 - len(e)) :]), (e,)) for e in kept]

    @torch.inference_mode()
    def _score(self, rows: Sequence[Row]) -> list[list[float]]:
        tokens, positions, owners, reads = [], [], [], []
        targets = [token for row in rows for ending in row.endings for token in ending]
        for number, row in enumerate(rows):
            size = len(row.context)
            tokens.append(list(row.context))
            positions.append(list(range(size)))
            owners.append([0] * size)
            for place, ending in enumerate(row.endings, 1):
                inputs, start = ending[:-1], len(tokens[-1])  # its last token predicts nothing
                columns = [size - 1, *range(start, start + len(inputs))][: len(ending)]
                reads += [(number, column) for column in columns]
                tokens[-1] += inputs
                positions[-1] += range(size, size + len(inputs))
                owners[-1] += [place] * len(inputs)
        ids, places, owner = (devices.pad(t, 0, self._device) for t in (tokens, positions, owners))
        at = torch.tensor(reads, device=self._device, dtype=torch.long).view(-1, 2).unbind(1)
        if self.shares:
            earlier = torch.ones(ids.shape[1], ids.shape[1], dtype=torch.bool, device=self._device)
            visible = earlier.tril() & (
                (owner[:, None] == 0) | (owner[:, None] == owner[..., None])
            )
            mask = torch.where(visible, 0, torch.finfo(self._model.dtype).min).to(self._model.dtype)
            states = self._model.base_model(
                input_ids=ids, position_ids=places, attention_mask=mask[:, None], use_cache=False
            ).last_hidden_state[at]
            parts = map(self._model.get_output_embeddings(), states.split(_LOGITS_AT_ONCE))
        else:  # padding comes last, where a causal model never sees it
            parts = self._model(input_ids=ids, use_cache=False).logits[at].split(_LOGITS_AT_ONCE)
        wanted = torch.tensor(targets, device=self._device, dtype=torch.long).split(_LOGITS_AT_ONCE)
        losses = [
            functional.cross_entropy(logits.float(), truth, reduction="none")
            for logits, truth in zip(parts, wanted, strict=True)
        ]
        each = iter(torch.cat(losses).cpu().split([len(e) for row in rows for e in row.endings]))
        return [[-float(next(each).sum()) for _ in row.endings] for row in rows]
