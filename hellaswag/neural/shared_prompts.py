"""Attention for many continuations of a few prompts, each prompt stored once.

The model sees one flat row holding the newest token of every unfinished continuation, so none of
its layers works on padding, and nothing that is cached is ever copied to make room.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn import functional
from transformers import AttentionInterface

_NAME = "shared_prompts"
# Families whose every layer is plain causal attention, and is called through the interface.
FAMILIES = ("gpt2", "gpt_neox", "llama", "qwen2", "qwen3")


def supports(model: Any) -> bool:
    return model.config.model_type in FAMILIES and not getattr(model.config, "sliding_window", None)


class Memory:
    """Keys and values. Continuation number n belongs to prompt n // count."""

    def __init__(self, real: torch.Tensor, count: int, steps: int) -> None:
        self._real, self._count, self._steps = real, count, steps  # real: False on left padding
        self._prompts: dict[Any, tuple[torch.Tensor, torch.Tensor]] = {}
        self._own: dict[Any, torch.Tensor] = {}
        self.step = 0
        self.live = torch.empty(0, dtype=torch.long)  # the continuations in the flat row

    def attend(
        self, layer: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float
    ) -> torch.Tensor:
        if layer in self._prompts:
            newest = (part[0].transpose(0, 1) for part in (query * scale, key, value))
            return self._extend(layer, *newest)[None]
        rows, heads, length, size = key.shape
        self._prompts[layer] = key.contiguous(), value.contiguous()
        self._own[layer] = key.new_empty(2, self._steps, rows * self._count, heads, size)
        itself = torch.eye(length, dtype=torch.bool, device=key.device)
        visible = (itself.cumsum(0).bool() & self._real[:, None, None]) | itself
        return functional.scaled_dot_product_attention(
            query, key, value, visible, scale=scale, enable_gqa=True
        ).transpose(1, 2)

    def _extend(
        self, layer: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor
    ) -> torch.Tensor:
        """Each argument is (continuations, heads, size). Query heads may share a key head."""
        own, (prompt_keys, prompt_values) = self._own[layer], self._prompts[layer]
        own[0, self.step, self.live], own[1, self.step, self.live] = key, value
        own_keys, own_values = own[:, : self.step + 1].index_select(2, self.live)
        query = query.unflatten(1, (key.shape[1], -1))
        prompt, place = self.live // self._count, self.live % self._count

        def through(matrix: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
            """Each continuation's vectors times its prompt's matrix."""
            _, heads, sharing, size = vectors.shape
            table = vectors.new_zeros(len(matrix), heads, self._count, sharing, size)
            table[prompt, :, place] = vectors
            product = table.flatten(2, 3) @ matrix
            return product.view(*table.shape[:4], -1)[prompt, :, place]

        on_prompt = through(prompt_keys.mT, query)
        on_prompt.masked_fill_(~self._real[prompt, None, None], -torch.inf)
        on_own = (query * own_keys[:, :, :, None]).sum(-1).permute(1, 2, 3, 0)
        shares = torch.cat([on_prompt, on_own], -1).softmax(-1, torch.float32).to(query.dtype)
        on_prompt, on_own = shares.tensor_split([on_prompt.shape[-1]], -1)
        from_own: torch.Tensor = (
            on_own.permute(3, 0, 1, 2)[..., None] * own_values[:, :, :, None]
        ).sum(0)
        return (through(prompt_values, on_prompt) + from_own).flatten(1, 2)


def _attend(
    layer: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    _mask: object = None,
    *,
    memory: Memory,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    return memory.attend(layer, query, key, value, scale).contiguous(), None


AttentionInterface.register(_NAME, _attend)


@contextmanager
def sharing_prompts(model: Any) -> Iterator[None]:
    """Inside, every call of a supported model needs the keyword `memory`. It can be nested."""
    usual = model.config._attn_implementation
    if usual == _NAME or not supports(model):
        yield
        return
    model.set_attn_implementation(_NAME)
    try:
        yield
    finally:
        model.set_attn_implementation(usual)
