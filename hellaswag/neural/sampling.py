"""Nucleus sampling of many continuations for many prompts."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils.hooks import RemovableHandle

from hellaswag.neural.devices import additive_mask, pad

_BLOCK = 256


def sample_nucleus(logits: torch.Tensor, top_p: float, rng: torch.Generator) -> torch.Tensor:
    """One token a row from the top-p nucleus, without sorting the vocabulary.

    A token is in the nucleus when the tokens more likely than it hold less than `top_p`. So draw
    from the whole distribution, and draw again for the few rows that fail that test.
    """
    weights = torch.softmax(logits, dim=-1, dtype=torch.float32)
    tokens = torch.empty(len(weights), dtype=torch.long, device=weights.device)
    rows = torch.arange(len(weights), device=weights.device)
    while len(rows):
        drawn = _draw(weights, rng)
        tokens[rows] = drawn
        likelier = (weights - weights.gather(1, drawn[:, None])).sign_().relu_()
        outside = likelier.mul_(weights).sum(1) >= top_p
        rows, weights = rows[outside], weights[outside]
    return tokens


def _draw(weights: torch.Tensor, rng: torch.Generator) -> torch.Tensor:
    """Pick a block of the vocabulary, then a token in it: far cheaper than one wide draw."""
    size = weights.shape[1]
    whole = size - size % _BLOCK
    sums = torch.cat(
        [weights[:, :whole].unflatten(1, (-1, _BLOCK)).sum(2), weights[:, whole:].sum(1, True)], 1
    )
    columns = torch.multinomial(sums, 1, generator=rng) * _BLOCK
    columns = columns + torch.arange(_BLOCK, device=weights.device)
    inside = weights.gather(1, columns.clamp(max=size - 1)) * (columns < size)
    return columns.gather(1, torch.multinomial(inside, 1, generator=rng))[:, 0]


@torch.inference_mode()
def sample_continuations(
    model: Any,
    prompts: Sequence[list[int]],
    count: int,
    *,
    top_p: float,
    max_tokens: int,
    finished: Callable[[int, list[int]], bool],
    rng: torch.Generator,
) -> list[list[list[int]]]:
    """`count` continuations of each prompt. `finished(prompt, tokens)` ends one early.

    A prompt is encoded once. Its continuations then grow side by side in the same row, each
    masked from the others, so the prompt's cache is neither copied nor read once for each.
    """
    device = model.device
    # The argument was renamed during transformers 5.
    renamed = "cache" in inspect.signature(model.forward).parameters
    cache_name = "cache" if renamed else "past_key_values"
    real = pad([[1] * len(prompt) for prompt in prompts], 0, device, left=True)
    output = model(
        input_ids=pad(prompts, 0, device, left=True),
        attention_mask=real,
        position_ids=(real.cumsum(1) - 1).clamp(min=0),
        use_cache=True,
        logits_to_keep=1,
    )
    logits = output.logits[:, -1].repeat_interleave(count, 0)
    starts = real.sum(1, keepdim=True)
    # Who owns each cached position: -1 is the prompt, -2 padding, 0 and up a continuation.
    owners = real - 2
    results: list[list[list[int]]] = [[[] for _ in range(count)] for _ in prompts]
    live = {row: list(range(count)) for row in range(len(prompts))}
    for step in range(max_tokens):
        tokens = iter(_sample_in_slices(logits, top_p, rng))
        for row, samples in live.items():
            for sample in samples:
                results[row][sample].append(next(tokens))
            samples[:] = [s for s in samples if not finished(row, results[row][s])]
        kept = [place for place, samples in enumerate(live.values()) if samples]
        if not kept or step + 1 == max_tokens:
            break
        cache = getattr(output, cache_name)
        if len(kept) < len(live):
            index = torch.tensor(kept, device=device)
            cache.batch_select_indices(index)
            owners, starts = owners[index], starts[index]
            live = {row: samples for row, samples in live.items() if samples}
        askers = pad(list(live.values()), -2, device)
        owners = torch.cat([owners, askers], 1)
        visible = (owners[:, None] == -1) | (owners[:, None] == askers[:, :, None])
        last = [[results[row][s][-1] for s in samples] for row, samples in live.items()]
        with _head_only_at(model, askers >= 0):
            output = model(
                input_ids=pad(last, 0, device),
                attention_mask=additive_mask(visible, model.dtype),
                position_ids=(starts + step).expand_as(askers),
                use_cache=True,
                **{cache_name: cache},
            )
        logits = output.logits[0]
    return results


def _head_only_at(model: Any, wanted: torch.Tensor) -> RemovableHandle:
    """Keep padding out of the output layer, which is half of a small model's work."""
    head: torch.nn.Module = model.get_output_embeddings()
    return head.register_forward_pre_hook(lambda _, inputs: (inputs[0][wanted][None],))


def _sample_in_slices(logits: torch.Tensor, top_p: float, rng: torch.Generator) -> list[int]:
    # Slices that stay in a CPU's cache make the passes over the vocabulary several times faster.
    slices = logits.split(len(logits) if logits.is_cuda else 16)
    return torch.cat([sample_nucleus(part, top_p, rng) for part in slices]).tolist()
