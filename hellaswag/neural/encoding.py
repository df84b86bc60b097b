"""A context and its endings through an encoder, giving one vector for each ending."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from hellaswag.discriminators.base import Question
from hellaswag.neural import devices
from hellaswag.progress import Progress

# Families known to honour a 4D mask and explicit positions, with the first position of each.
_FIRST_POSITION = {"bert": 0, "distilbert": 0, "electra": 0, "roberta": 2, "xlm-roberta": 2}
_ROW_TOKENS = 224  # beyond this, attention among endings costs more than a second context


@dataclass(frozen=True)
class Row:
    """One sequence: a context, followed by one ending or by several that cannot see each other."""

    context: tuple[int, ...]
    endings: tuple[tuple[int, ...], ...]

    def __len__(self) -> int:
        return len(self.context) + sum(map(len, self.endings))


class Encoding:
    """`shared` encodes a context once for many endings, where the model's family allows it.

    The context then sees only itself, and each ending sees the context and itself, with positions
    that restart after the context. Otherwise each pair is a plain cross-encoder input.
    """

    def __init__(self, config: Any, tokenizer: Any, max_tokens: int, *, shared: bool) -> None:
        self.shared = shared and config.model_type in _FIRST_POSITION
        self._first_position = _FIRST_POSITION.get(config.model_type, 0)
        self._segments = getattr(config, "type_vocab_size", 0) > 1
        self._tokenizer = tokenizer
        self._max_tokens = min(max_tokens, config.max_position_embeddings - 2)
        self._tokens = functools.lru_cache(maxsize=500_000)(
            lambda text: tuple(tokenizer(text, add_special_tokens=False)["input_ids"])
        )

    def rows(self, question: Question) -> list[Row]:
        start, stop = self._tokenizer.cls_token_id, self._tokenizer.sep_token_id
        # Fixed halves, so that an ending's score does not depend on its neighbours' lengths.
        room = (self._max_tokens - 3) // 2
        context = self._tokens(question.context)[-room:]
        head = (start, *context, stop) if context else (start,)
        rows: list[Row] = []
        for text in question.endings:
            ending = (*self._tokens(text)[: self._max_tokens - len(head) - 1], stop)
            if self.shared and rows and len(rows[-1]) + len(ending) <= _ROW_TOKENS:
                rows[-1] = Row(head, (*rows[-1].endings, ending))
            else:
                rows.append(Row(head, (ending,)))
        return rows

    def pool(self, encoder: Any, rows: Sequence[Row]) -> torch.Tensor:
        """The mean of each ending's hidden states, for all the rows' endings in order."""
        device = encoder.device
        ids, owners, positions = [], [], []
        for row in rows:
            size = len(row.context)
            ids.append([*row.context, *(token for ending in row.endings for token in ending)])
            owners.append([0] * size + [n for n, e in enumerate(row.endings, 1) for _ in e])
            positions.append(
                [*range(size), *(size + i for e in row.endings for i in range(len(e)))]
            )
        owner = devices.pad(owners, -1, device)
        inputs = {"input_ids": devices.pad(ids, self._tokenizer.pad_token_id, device)}
        if self._segments:
            has_context = (owner == 0).sum(1, keepdim=True) > 1
            inputs["token_type_ids"] = ((owner > 0) & has_context).long()
        if self.shared:
            visible = (owner[:, None] == 0) | (owner[:, None] == owner[:, :, None])
            inputs["attention_mask"] = devices.additive_mask(visible, encoder.dtype)
            inputs["position_ids"] = devices.pad(positions, 0, device) + self._first_position
        else:
            inputs["attention_mask"] = (owner >= 0).long()
        hidden: torch.Tensor = encoder(**inputs).last_hidden_state
        numbers = torch.arange(1, max(len(row.endings) for row in rows) + 1, device=device)
        members = (owner[:, None] == numbers[:, None]).float()
        sizes = members.sum(2, keepdim=True)
        with torch.autocast(device.type, enabled=False):
            return (members @ hidden.float() / sizes.clamp(min=1))[sizes[..., 0] > 0]

    @torch.inference_mode()
    def apply(
        self,
        encoder: Any,
        questions: Sequence[Question],
        head: Callable[[torch.Tensor], torch.Tensor],
        progress: Progress,
    ) -> torch.Tensor:
        """`head` of every ending's vector, in order, computed in batches sized by tokens."""
        rows = [row for question in questions for row in self.rows(question)]

        def work(batch: Sequence[int]) -> list[torch.Tensor]:
            values = head(self.pool(encoder, [rows[index] for index in batch])).cpu()
            return list(values.split([len(rows[index].endings) for index in batch]))

        results: dict[int, torch.Tensor] = {}
        budget = devices.token_budget(encoder.device)
        for batch in devices.by_tokens([len(row) for row in rows], budget):
            results.update(zip(batch, devices.halving(work, batch), strict=True))
            progress(len(results) / len(rows))
        return torch.cat([results[index] for index in range(len(rows))])
