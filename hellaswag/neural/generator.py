"""A Hugging Face causal model that writes endings."""

import functools
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any, Self

import safetensors.torch
import torch
from torch.nn import functional

from hellaswag.batches import chunks
from hellaswag.neural import devices, int8, lanes, loading, shared_prompts
from hellaswag.neural.sampling import sample_continuations
from hellaswag.neural.training import train
from hellaswag.progress import Progress, silent
from hellaswag.screening import Prompt
from hellaswag.seeds import derive_rng, derive_seed
from hellaswag.settings import Training
from hellaswag.text import CLOSERS, STOPS, is_finished, split_sentences

MAX_PROMPT_TOKENS = 256
TOKENS_A_SENTENCE = 36
COMMON_TOKENS = 6_000  # a tokenizer's first, which are its most frequent
_ON_A_CORE = 512  # continuations in one batch
_COPIES_AT_ONCE = 64  # for a model that needs a copy of the prompt for each continuation
_DOUBTFUL_STOP = re.compile(r"(?:\d|\b\w)\.$")


class Generator:
    """Fine-tune first: drafting lowers the precision. `exact` keeps float32, as a reference."""

    def __init__(self, model: Any, tokenizer: Any, *, exact: bool = False) -> None:
        self.device = devices.best_device()
        self.dtype = torch.float32 if exact else devices.fast_dtype(self.device)
        self._integers = not exact and int8.suits(self.device, self.dtype)
        self._lowered = False
        self.model = model.to(self.device).eval()
        self.tokenizer = tokenizer
        self._piece = functools.cache(lambda token: tokenizer.decode([token]))
        self._special = set(tokenizer.all_special_ids)
        self._vocabulary: list[int] | None = None
        loading.fuse_activations(model)

    @classmethod
    def load(cls, name: str, revision: str | None = None, weights: bytes | None = None) -> Self:
        """The pretrained model, with `weights` from `fine_tune` laid over it."""
        model, tokenizer = loading.load(name, "generator", revision)
        generator = cls(model, tokenizer)
        if weights is not None:
            tensors = safetensors.torch.load(weights)
            if "vocabulary" in tensors:
                generator._keep_only(tensors.pop("vocabulary").tolist())
            model.load_state_dict(tensors, strict=False)
        return generator

    def narrow(self, texts: Iterable[str]) -> None:
        """Write only common tokens and those in `texts`, here and with weights tuned from now on.

        This changes what is sampled. The output layer is half of a small model's work.
        """
        used = {*range(min(COMMON_TOKENS, len(self.tokenizer))), *self._special}
        for chunk in chunks(texts):
            used.update(token for row in self.tokenizer(chunk)["input_ids"] for token in row)
        self._keep_only(sorted(used))

    def _keep_only(self, vocabulary: list[int]) -> None:
        head = self.model.get_output_embeddings()
        for name, parameter in list(head.named_parameters()):
            setattr(head, name, torch.nn.Parameter(parameter[vocabulary], requires_grad=False))
        self._vocabulary = vocabulary

    def fine_tune(
        self, prompts: Sequence[Prompt], settings: Training, seed: int, progress: Progress = silent
    ) -> bytes:
        """Train on contexts followed by their true endings, and return the changed weights."""
        if self._lowered:
            raise RuntimeError("A generator that has drafted cannot be fine-tuned. Load it again.")
        # A small corpus would teach the embeddings to forget every word that it lacks.
        self.model.get_input_embeddings().requires_grad_(False)
        self.model.get_output_embeddings().requires_grad_(False)
        texts = [prompt.passage for prompt in prompts]
        rows = [row[-MAX_PROMPT_TOKENS:] for row in self.tokenizer(texts)["input_ids"]]
        columns = {token: column for column, token in enumerate(self._vocabulary or ())}

        def loss(batch: Sequence[list[int]]) -> torch.Tensor:
            inputs = devices.pad(batch, 0, self.device)[:, :-1]
            targets = [[columns[token] for token in row] for row in batch] if columns else batch
            logits = self.model(input_ids=inputs, use_cache=False).logits
            following = devices.pad(targets, -100, self.device)[:, 1:]
            return functional.cross_entropy(logits.flatten(0, 1), following.flatten())

        train(self.model, rows, loss, len, settings, self.dtype, derive_rng(seed), progress)
        changed = {
            name: parameter.detach().to("cpu", torch.bfloat16).contiguous()
            for name, parameter in self.model.named_parameters()
            if parameter.requires_grad
        }
        if self._vocabulary:
            changed["vocabulary"] = torch.tensor(self._vocabulary)
        return safetensors.torch.save(changed)

    def draft(
        self,
        prompts: Sequence[Prompt],
        count: int,
        top_p: float,
        seed: int,
        progress: Progress = silent,
    ) -> list[list[str]]:
        """`count` raw continuations of each prompt, for `screening.screen`."""
        self._lower_precision()
        encoded = self.tokenizer([prompt.text for prompt in prompts])["input_ids"]
        true_lengths = [len(self.tokenizer.tokenize(prompt.true_ending)) for prompt in prompts]
        at_once = 4096 if self.device.type == "cuda" else _ON_A_CORE
        at_once = at_once if shared_prompts.supports(self.model) else _COPIES_AT_ONCE
        copies = -(-count // at_once)
        width = -(-count // copies)
        wanted = [prompt.sentences for prompt in prompts]
        rows = sorted(
            list(range(len(prompts))) * copies, key=lambda i: (wanted[i], len(encoded[i]))
        )

        def write(places: Sequence[int]) -> list[list[list[int]]]:
            batch = [rows[place] for place in places]
            longest = max(true_lengths[i] for i in batch)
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
                rng=torch.Generator(self.device).manual_seed(derive_seed(seed, places[0])),
                vocabulary=self._vocabulary,
            )

        drafts: list[list[str]] = [[] for _ in prompts]
        batches = list(chunks(range(len(rows)), at_once // width))
        done = lanes.side_by_side(functools.partial(devices.halving, write), batches, self.device)
        with shared_prompts.sharing_prompts(self.model), closing(done):
            for places, written in zip(batches, done, strict=True):
                for place, samples in zip(places, written, strict=True):
                    texts = self.tokenizer.batch_decode(samples, skip_special_tokens=True)
                    drafts[rows[place]] += texts
                progress((places[-1] + 1) / len(rows))
        return [texts[:count] for texts in drafts]

    def _lower_precision(self) -> None:
        self._lowered = True
        devices.cast_parameters(self.model, self.dtype)
        if self._integers:
            # Not the output layer, whose inputs have a few dimensions that dwarf the rest.
            int8.convert(self.model.base_model)

    def _finished(self, tokens: list[int], sentences: int) -> bool:
        piece = self._piece(tokens[-1])
        if tokens[-1] in self._special or "\n" in piece:
            return True
        # A stop that spans several byte tokens decodes, piece by piece, to U+FFFD.
        recent = "".join(map(self._piece, tokens[-2:]))
        if not any(mark in STOPS or mark in CLOSERS or mark == "\ufffd" for mark in recent):
            return False
        text = self.tokenizer.decode(tokens)
        # After "1." or "U." only the next token tells whether the sentence has ended.
        ended = is_finished(text) and not _DOUBTFUL_STOP.search(text)
        return len(split_sentences(text)) - (not ended) >= sentences
