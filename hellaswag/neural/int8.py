"""Linear layers in 8-bit integers, for inference on a CPU that lacks bfloat16.

torch's dynamic quantisation has one scale for a whole batch, which costs accuracy and makes a
score depend on its neighbours. Here each token has its own.
"""

import functools
import platform
import threading
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

_ZERO = 128
_ZERO_AND_ROUNDING = torch.tensor(_ZERO + 0.5)


def suits(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether a model that would otherwise run in `dtype` there gains by `convert`."""
    return device.type == "cpu" and dtype == torch.float32 and available()


@functools.cache
def available() -> bool:
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    try:
        _Linear(torch.ones(8, 8), None, _Inputs())(torch.ones(1, 8))
    except (AttributeError, RuntimeError):  # oneDNN's operators are not part of every build
        return False
    return True


def convert(model: nn.Module) -> None:
    """Replace every linear layer. The model can then no longer be trained."""
    inputs = _Inputs()
    for module in list(model.modules()):
        for name, child in list(module.named_children()):
            if type(child) is nn.Linear:
                setattr(module, name, _Linear(child.weight, child.bias, inputs))
            elif type(child) is Conv1D:  # GPT-2's linear layer, stored transposed
                layer: Any = child
                setattr(module, name, _Linear(layer.weight.T, layer.bias, inputs))


class _Inputs(threading.local):
    """Quantises an input once, for the query, key and value layers that all read it."""

    def __init__(self) -> None:
        self._source = self._integers = self._scales = torch.empty(0)

    def __call__(self, source: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if source is not self._source:
            largest = torch.maximum(source.amax(-1, True), -source.amin(-1, True))
            self._source, self._scales = source, largest.clamp_(min=1e-8) / 127
            shifted = torch.addcmul(_ZERO_AND_ROUNDING, source, 1 / self._scales)
            self._integers = shifted.to(torch.uint8)
        return self._integers, self._scales


class _Linear(nn.Module):
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, inputs: _Inputs) -> None:
        super().__init__()
        weight = weight.detach().contiguous()
        # Seven bits, since AVX2 adds pairs of products in 16 and would saturate.
        scales = weight.abs().amax(1).clamp(min=1e-8) / 63
        integers = (weight / scales[:, None]).round().to(torch.int8)
        packed = torch.ops.onednn.qlinear_prepack(integers, None)
        self._weight = packed, scales, torch.zeros(len(weight), dtype=torch.long)
        self._bias = torch.zeros(len(weight)) if bias is None else bias.detach()
        self._inputs = inputs

    def forward(self, source: torch.Tensor) -> torch.Tensor:
        integers, scales = self._inputs(source)
        product = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, _ZERO, *self._weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self._bias, product, scales, out=product)
