"""Attention for many endings of a few contexts, each context encoded once.

The encoder sees one flat row, with no padding. A context attends to itself alone, and an ending to
itself and its context. Only attention regroups the tokens, into small blocks of one context each.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional
from transformers import AttentionInterface

from hellaswag.batches import chunks
from hellaswag.neural.devices import pad

NAME = "shared_contexts"
# Families that call attention through the interface, with the first position of each.
FAMILIES = {"bert": 0, "distilbert": 0, "electra": 0, "roberta": 2, "xlm-roberta": 2}
_LEAST_WIDTH = 32


class Blocks:
    """`groups` holds each context's places in the flat row, followed by those of its endings."""

    def __init__(self, groups: Sequence[Sequence[range]], device: torch.device) -> None:
        width = max([_LEAST_WIDTH, *(len(span) for group in groups for span in group[1:])])
        askers, seen = [], []
        owners = []  # of each place: 0 for a context, else the ending's number within its group
        for group in groups:
            context, *endings = group
            owners += [number for number, span in enumerate(group) for _ in span]
            packed = _pack(endings, width)
            pieces = list(chunks(context, width))
            askers += pieces + packed
            seen += [list(context)] * len(pieces) + [[*context, *block] for block in packed]
        queries, keys = pad(askers, -1, device), pad(seen, -1, device)
        owner = torch.tensor([*owners, -1], device=device)  # padding reads the last entry
        asking, asked = owner[queries][:, None, :, None], owner[keys][:, None, None, :]
        self._visible = (asked == 0) | (asked == asking)
        self._queries, self._keys = queries.clamp(min=0), keys.clamp(min=0)
        self._back = queries.flatten().argsort()[-len(owners) :]

    def attend(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, **options: Any
    ) -> torch.Tensor:
        def regroup(states: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
            taken = states[0].transpose(0, 1).index_select(0, places.flatten())
            return taken.view(*places.shape, *taken.shape[1:]).transpose(1, 2)

        output = functional.scaled_dot_product_attention(
            regroup(query, self._queries),
            regroup(key, self._keys),
            regroup(value, self._keys),
            self._visible,
            **options,
        )
        return output.transpose(1, 2).flatten(0, 1).index_select(0, self._back)[None]


def _pack(spans: Sequence[range], width: int) -> list[list[int]]:
    """First fit, longest first."""
    blocks: list[list[int]] = []
    for span in sorted(spans, key=len, reverse=True):
        if block := next((b for b in blocks if len(b) + len(span) <= width), None):
            block.extend(span)
        else:
            blocks.append(list(span))
    return blocks


def _attend(
    _layer: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    _mask: object = None,
    *,
    blocks: Blocks,
    dropout: float = 0.0,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    return blocks.attend(query, key, value, dropout_p=dropout, scale=scaling), None


AttentionInterface.register(NAME, _attend)
