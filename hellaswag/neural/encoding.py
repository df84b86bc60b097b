"""A context and its endings through an encoder, giving one vector for each ending."""

import functools
import itertools
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import torch

from hellaswag.discriminators.base import Question
from hellaswag.neural import devices, lanes, shared_contexts
from hellaswag.progress import Progress

_ROW_TOKENS = 768


@dataclass(frozen=True)
class Row:
    """One sequence: a context, followed by one ending or by several that cannot see each other."""

    context: tuple[int, ...]
    endings: tuple[tuple[int, ...], ...]

    def __len__(self) -> int:
        return len(self.context) + sum(map(len, self.endings))


class Encoding:
    """`shared` encodes a context once for many endings, where the model's family allows it.

    Otherwise each pair is a plain cross-encoder input. Either way, a model of those families is
    given `shared_contexts` attention, which needs no padding.
    """

    def __init__(self, model: Any, tokenizer: Any, max_tokens: int, *, shared: bool) -> None:
        config = model.config
        self._unpadded = config.model_type in shared_contexts.FAMILIES
        self.shared = shared and self._unpadded
        if self._unpadded:
            model.set_attn_implementation(shared_contexts.NAME)
        self._first_position = shared_contexts.FAMILIES.get(config.model_type, 0)
        self._segments = getattr(config, "type_vocab_size", 0)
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
            if self.shared and context and len(ending) > 1:
                ending = ending[:-1]  # it can see the context's separator, and needs no other
            if self.shared and rows and len(rows[-1]) + len(ending) <= _ROW_TOKENS:
                rows[-1] = Row(head, (*rows[-1].endings, ending))
            else:
                rows.append(Row(head, (ending,)))
        return rows

    def pool(self, encoder: Any, rows: Sequence[Row], *, contexts: bool = False) -> torch.Tensor:
        """The mean of each ending's hidden states in order, or of each row's context's."""
        hidden = (self._flat if self._unpadded else self._padded)(encoder, rows).float()
        sizes = [len(part) for row in rows for part in (row.context, *row.endings)]
        wanted = [(place == 0) == contexts for row in rows for place in range(1 + len(row.endings))]
        lengths = torch.tensor(sizes, device=hidden.device)
        return torch.segment_reduce(hidden, "mean", lengths=lengths)[wanted]

    def _segment_ids(self, row: Row) -> list[int]:
        second = int(self._segments > 1 and len(row.context) > 1)
        return [0] * len(row.context) + [second] * (len(row) - len(row.context))

    def _flat(self, encoder: Any, rows: Sequence[Row]) -> torch.Tensor:
        """Each ending's positions start where its context ends."""
        columns: dict[str, list[int]] = {"input_ids": [], "position_ids": []}
        groups = []
        for row in rows:
            parts, first = (row.context, *row.endings), self._first_position
            edges = itertools.accumulate(map(len, parts), initial=len(columns["input_ids"]))
            spans = [range(*pair) for pair in itertools.pairwise(edges)]
            # A cross-encoder's pair attends to all of itself, as a context does.
            groups.append(spans if self.shared else [range(spans[0].start, spans[-1].stop)])
            for place, part in enumerate(parts):
                start = first + len(row.context) * (place > 0)
                columns["input_ids"] += part
                columns["position_ids"] += range(start, start + len(part))
        if self._segments:
            columns["token_type_ids"] = [n for row in rows for n in self._segment_ids(row)]
        inputs = {name: torch.tensor([ids], device=encoder.device) for name, ids in columns.items()}
        blocks = shared_contexts.Blocks(groups, encoder.device)
        hidden: torch.Tensor = encoder(**inputs, blocks=blocks).last_hidden_state
        return hidden[0]

    def _padded(self, encoder: Any, rows: Sequence[Row]) -> torch.Tensor:
        device, filler = encoder.device, self._tokenizer.pad_token_id
        real = devices.pad([[1] * len(row) for row in rows], 0, device)
        inputs = {
            "input_ids": devices.pad([r.context + r.endings[0] for r in rows], filler, device)
        }
        if self._segments:
            inputs["token_type_ids"] = devices.pad([*map(self._segment_ids, rows)], 0, device)
        hidden: torch.Tensor = encoder(**inputs, attention_mask=real).last_hidden_state
        return hidden[real.bool()]

    def apply(
        self,
        encoder: Any,
        questions: Sequence[Question],
        head: Callable[[torch.Tensor], torch.Tensor],
        progress: Progress,
        *,
        contexts: bool = False,
    ) -> torch.Tensor:
        """`head` of every ending's vector, in order, computed in batches sized by tokens.

        With `contexts`, it is the context's vector, as a cross-encoder reads it beside the ending.
        """
        rows = [row for question in questions for row in self.rows(question)]

        @torch.inference_mode()
        def work(batch: Sequence[int]) -> list[torch.Tensor]:
            values = head(
                self.pool(encoder, [rows[index] for index in batch], contexts=contexts)
            ).cpu()
            return list(values.split([len(rows[index].endings) for index in batch]))

        results: dict[int, torch.Tensor] = {}
        budget = devices.token_budget(encoder.device)
        batches = list(devices.by_tokens([len(row) for row in rows], budget))
        done = lanes.side_by_side(functools.partial(devices.halving, work), batches, encoder.device)
        with closing(done):
            for batch, values in zip(batches, done, strict=True):
                results.update(zip(batch, values, strict=True))
                progress(len(results) / len(rows))
        return torch.cat([results[index] for index in range(len(rows))])
