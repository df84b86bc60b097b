"""Nucleus sampling of many continuations for many prompts."""

import inspect
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any

import torch

from hellaswag.neural import shared_prompts
from hellaswag.neural.devices import pad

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
    vocabulary: Sequence[int] | None = None,
) -> list[list[list[int]]]:
    """`count` continuations of each prompt. `finished(prompt, tokens)` ends one early.

    `vocabulary` gives the token of each logit, for a model whose output layer has been cut down.
    """
    written: list[list[int]] = [[] for _ in range(len(prompts) * count)]
    live = list(range(len(written)))
    steps = _shared_steps if shared_prompts.supports(model) else _plain_steps
    with closing(steps(model, prompts, written, live, max_tokens)) as predictions:
        for logits in predictions:
            for number, drawn in zip(live, _sample_in_slices(logits, top_p, rng), strict=True):
                written[number].append(vocabulary[drawn] if vocabulary else drawn)
            live[:] = [n for n in live if not finished(n // count, written[n])]
            if not live:
                break
    return [written[start : start + count] for start in range(0, len(written), count)]


def _shared_steps(
    model: Any, prompts: Sequence[list[int]], written: list[list[int]], live: list[int], steps: int
) -> Generator[torch.Tensor, None, None]:
    """Logits for the `live` continuations, step by step, as the caller extends them."""
    device, count = model.device, len(written) // len(prompts)
    real = pad([[1] * len(prompt) for prompt in prompts], 0, device, left=True)
    memory = shared_prompts.Memory(real.bool(), count, steps - 1)
    starts = real.sum(1).repeat_interleave(count)
    with shared_prompts.sharing_prompts(model):
        yield (
            model(
                input_ids=pad(prompts, 0, device, left=True),
                position_ids=(real.cumsum(1) - 1).clamp(min=0),
                use_cache=False,
                logits_to_keep=1,
                memory=memory,
            )
            .logits[:, -1]
            .repeat_interleave(count, 0)
        )
        for step in range(steps - 1):
            memory.step, memory.live = step, torch.tensor(live, device=device)
            yield model(
                input_ids=torch.tensor([[written[n][-1] for n in live]], device=device),
                position_ids=starts[None, memory.live] + step,
                use_cache=False,
                memory=memory,
            ).logits[0]


def _plain_steps(
    model: Any, prompts: Sequence[list[int]], written: list[list[int]], live: list[int], steps: int
) -> Generator[torch.Tensor, None, None]:
    """The same for any causal model, through its own cache, with a copy of the prompt for each."""
    device, count = model.device, len(written) // len(prompts)
    tokens = pad(prompts, 0, device, left=True).repeat_interleave(count, 0)
    mask = pad([[1] * len(p) for p in prompts], 0, device, left=True).repeat_interleave(count, 0)
    accepted = inspect.signature(model.forward).parameters
    name = "cache" if "cache" in accepted else "past_key_values"  # renamed in transformers 5
    cache = None
    for _ in range(steps):
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        optional = {"position_ids": positions, "logits_to_keep": 1}
        output = model(
            input_ids=tokens,
            attention_mask=mask,
            use_cache=True,
            **{key: value for key, value in optional.items() if key in accepted},
            **{name: cache},
        )
        yield output.logits[live, -1]
        cache = getattr(output, name)
        tokens = torch.tensor([row[-1:] for row in written], device=device)
        mask = torch.cat([mask, torch.ones_like(tokens)], 1)


def _sample_in_slices(logits: torch.Tensor, top_p: float, rng: torch.Generator) -> list[int]:
    # Slices that stay in a CPU's cache make the passes over the vocabulary several times faster.
    slices = logits.split(len(logits) if logits.is_cuda else max(1, 2**20 // logits.shape[1]))
    return torch.cat([sample_nucleus(part, top_p, rng) for part in slices]).tolist()
