"""Models by hub name or local folder. Remote code is never run and pickles are never opened."""

import os
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from huggingface_hub import hf_hub_download
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoTokenizer
from transformers.activations import NewGELUActivation
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from hellaswag.errors import ModelError

Role = Literal["generator", "encoder", "any"]

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Otherwise transformers asks the hub to convert a pickled model, and waits for it.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def resolve(name: str, role: Role) -> str | None:
    """Fetch the model, prove that it loads, and return the hub revision to pin (None: a folder)."""
    revision = None
    if not Path(name).is_dir():
        try:
            revision = Path(hf_hub_download(name, "config.json")).parent.name
        except Exception as error:
            raise ModelError(
                f"The model '{name}' is not a folder here, and could not be downloaded from "
                "huggingface.co. Check the name and the network connection (a gated model also "
                "needs HF_TOKEN), or give a folder that holds the model."
            ) from error
    load(name, role, revision)
    return revision


def fuse_activations(model: Any) -> None:
    """The same function as GPT-2's own, in one kernel instead of seven."""
    for module in model.modules():
        if isinstance(getattr(module, "act", None), NewGELUActivation):
            module.act = torch.nn.GELU("tanh")


def load(
    name: str, role: Role, revision: str | None = None, layers: int | None = None
) -> tuple[Any, Any]:
    """A fresh copy of the pretrained model, in float32 on the CPU, and its tokenizer."""
    options: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    try:
        config = AutoConfig.from_pretrained(name, **options)
        masked = config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES
        if role != "any" and (config.is_encoder_decoder or masked == (role == "generator")):
            wanted = (
                "a causal language model, such as distilbert/distilgpt2"
                if role == "generator"
                else "an encoder, such as sentence-transformers/all-MiniLM-L6-v2"
            )
            raise ModelError(f"The model '{name}' is a {config.model_type}. Choose {wanted}.")
        family = AutoModelForCausalLM if role == "generator" else AutoModel
        if layers:
            config.num_hidden_layers = min(layers, config.num_hidden_layers)
        model = family.from_pretrained(
            name, config=config, use_safetensors=True, dtype="float32", **options
        )
        return model.eval(), AutoTokenizer.from_pretrained(name, **options)
    except ModelError:
        raise
    except Exception as error:  # transformers raises many kinds, with no common base
        reason = next(iter(str(error).splitlines()), type(error).__name__)
        raise ModelError(
            f"The model '{name}' could not be loaded. It needs safetensors weights, a tokenizer "
            f"and no code of its own. The loader said: {reason}"
        ) from error
