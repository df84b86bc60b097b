"""Pretrained encoders, loaded once, and copies of them for scoring."""

import copy
import functools
from typing import Any

import torch

from hellaswag.neural import devices, int8, loading
from hellaswag.neural.encoding import Encoding
from hellaswag.settings import Encoder


@functools.lru_cache(maxsize=4)
def pretrained(settings: Encoder) -> tuple[Any, Encoding]:
    """Kept for the life of the process, with its tokenised texts. Callers copy the model."""
    model, tokenizer = loading.load(settings.model, "encoder", settings.revision, settings.layers)
    if hasattr(model, "pooler"):
        model.pooler = None
    return model, Encoding(model, tokenizer, settings.max_tokens, shared=settings.fast)


def precision(settings: Encoder, device: torch.device) -> torch.dtype:
    return devices.fast_dtype(device) if settings.fast or device.type == "cuda" else torch.float32


def for_scoring(encoder: Any, settings: Encoder) -> Any:
    """A copy in the fastest precision that the hardware and the settings allow."""
    device = devices.best_device()
    dtype = precision(settings, device)
    scorer = copy.deepcopy(encoder).to(device).eval()
    devices.cast_parameters(scorer, dtype)
    if settings.fast and int8.suits(device, dtype):
        int8.convert(scorer)
    return scorer
