"""A Hugging Face causal model that writes endings."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import safetensors.torch
import torch
from torch.nn import functional
from transformers.activations import NewGELUActivation

from hellaswag.neural import devices, loading
from hellaswag.neural.sampling import sample_continuations
from hellaswag.neural.training import train
from hellaswag.progress import Progress, silent
from hellaswag.screening import Prompt
from hellaswag.seeds import derive_rng
from hellaswag.settings import Training
from hellaswag.text import CLOSERS, STOPS, is_finished, split_sentences

MAX_PROMPT_TOKENS = 256
TOKENS_A_SENTENCE = 36
_SIDE_BY_SIDE = 20  # attention grows with the square of the continuations that share a row


class Generator:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.device = devices.best_device()
        self.dtype = devices.fast_dtype(self.device)
        self.model = model.to(self.device).eval()
        self.tokenizer = tokenizer
        self._piece = functools.cache(lambda token: tokenizer.decode([token]))
        self._special = set(tokenizer.all_special_ids)
        for module in model.modules():
            # The same function as GPT-2's own, in one kernel instead of seven.
            if isinstance(getattr(module, "act", None), NewGELUActivation):
                module.act = torch.nn.GELU("tanh")

    @classmethod
    def load(cls, name: str, revision: str | None = None, weights: bytes | None = None) -> Self:
        """The pretrained model, with `weights` from `fine_tune` laid over it."""
        model, tokenizer = loading.load(name, "generator", revision)
        if weights is not None:
            model.load_state_dict(safetensors.torch.load(weights), strict=False)
        return cls(model, tokenizer)

    def fine_tune(
        self, prompts: Sequence[Prompt], settings: Training, seed: int, progress: Progress = silent
    ) -> bytes:
        """Train on contexts followed by their true endings, and return the changed weights."""
        self.model.float()
        # A small corpus would teach the embeddings to forget every word that it lacks.
        self.model.get_input_embeddings().requires_grad_(False)
        self.model.get_output_embeddings().requires_grad_(False)
        texts = [f"{prompt.text} {prompt.true_ending}" for prompt in prompts]
        rows = [row[-MAX_PROMPT_TOKENS:] for row in self.tokenizer(texts)["input_ids"]]

        def loss(batch: Sequence[list[int]]) -> torch.Tensor:
            tokens = devices.pad(batch, -100, self.device)
            logits = self.model(input_ids=tokens[:, :-1].clamp(min=0), use_cache=False).logits
            return functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())

        train(self.model, rows, loss, len, settings, self.dtype, derive_rng(seed), progress)
        return safetensors.torch.save(
            {
                name: parameter.detach().to("cpu", torch.bfloat16).contiguous()
                for name, parameter in self.model.named_parameters()
                if parameter.requires_grad
            }
        )

    def draft(
        self,
        prompts: Sequence[Prompt],
        count: int,
        top_p: float,
        seed: int,
        progress: Progress = silent,
    ) -> list[list[str]]:
        """`count` raw continuations of each prompt, for `screening.screen`."""
        for parameter in self.model.parameters():  # not buffers: rotary angles need float32
            parameter.data = parameter.data.to(self.dtype)
        rng = torch.Generator(self.device).manual_seed(seed)
        encoded = self.tokenizer([prompt.text for prompt in prompts])["input_ids"]
        copies = -(-count // _SIDE_BY_SIDE)
        width = -(-count // copies)
        wanted = [prompt.sentences for prompt in prompts]
        rows = sorted(
            list(range(len(prompts))) * copies, key=lambda i: (wanted[i], len(encoded[i]))
        )

        def write(batch: Sequence[int]) -> list[list[list[int]]]:
            longest = max(len(self.tokenizer.tokenize(prompts[i].true_ending)) for i in batch)
            limit = max(TOKENS_A_SENTENCE * max(wanted[i] for i in batch), longest + 8)
            window = getattr(self.model.config, "max_position_embeddings", 1024)
            limit = min(limit, window // 2)
            return sample_continuations(
                self.model,
                [encoded[i][-min(MAX_PROMPT_TOKENS, window - limit) :] for i in batch],
                width,
                top_p=top_p,
                max_tokens=limit,
                finished=lambda row, tokens: self._finished(tokens, wanted[batch[row]]),
                rng=rng,
            )

        drafts: list[list[str]] = [[] for _ in prompts]
        size = max(1, (4096 if self.device.type == "cuda" else 768) // width)
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            for index, samples in zip(batch, devices.halving(write, batch), strict=True):
                drafts[index] += self.tokenizer.batch_decode(samples, skip_special_tokens=True)
            progress((start + len(batch)) / len(rows))
        return [texts[:count] for texts in drafts]

    def _finished(self, tokens: list[int], sentences: int) -> bool:
        piece = self._piece(tokens[-1])
        if tokens[-1] in self._special or "\n" in piece:
            return True
        # A stop that spans several byte tokens decodes, piece by piece, to U+FFFD.
        if not any(mark in STOPS or mark in CLOSERS or mark == "\ufffd" for mark in piece):
            return False
        text = self.tokenizer.decode(tokens)
        return is_finished(text) and len(split_sentences(text)) >= sentences
