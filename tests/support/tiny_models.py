import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers

from tests.support.texts import TELL, WORDS


def tiny_tokenizer():
    special = {
        "pad_token": "[PAD]",
        "unk_token": "[UNK]",
        "cls_token": "[CLS]",
        "sep_token": "[SEP]",
    }
    vocabulary = [*special.values(), ".", ":", "topic", *"0123456789", TELL, *WORDS]
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(vocabulary)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.decoder = decoders.WordPiece()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)


def save_tiny_models(folder):
    tokenizer = tiny_tokenizer()
    size = len(tokenizer)
    torch.manual_seed(0)
    generator = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(
            vocab_size=size, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
        )
    )
    with torch.no_grad():  # full stops likely and special tokens not, so that sentences end
        generator.transformer.ln_f.bias[0] = 10
        generator.transformer.wte.weight[:, 0] = 0
        generator.transformer.wte.weight[:4, 0] = -1
        generator.transformer.wte.weight[4, 0] = 0.15
    encoder = transformers.BertModel(
        transformers.BertConfig(
            vocab_size=size,
            hidden_size=32,
            num_hidden_layers=2,
            num_attention_heads=2,
            intermediate_size=64,
        )
    )
    for name, model in (("generator", generator), ("encoder", encoder)):
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return str(folder / "generator"), str(folder / "encoder")
