"""Generation, scoring and filtering, each beside a plain baseline on the same model and text.

It needs no Django. With --random-weights it needs no download either.
"""

import functools
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

sys.path[0] = str(Path(__file__).resolve().parent.parent)

import numpy as np
import torch
from scipy.stats import spearmanr
from transformers import StoppingCriteriaList

from benchmarks.common import Result, note, parser, real_prompts, report, timed
from benchmarks.hardness import time_to_hardness
from benchmarks.random_models import save_random_models
from hellaswag.batches import chunks
from hellaswag.discriminators.base import Question
from hellaswag.neural import devices, loading
from hellaswag.neural.generator import TOKENS_A_SENTENCE, Generator
from hellaswag.neural.transformer import Transformer
from hellaswag.presets import QUICK
from hellaswag.screening import Prompt, screen
from hellaswag.settings import Encoder
from hellaswag.text import is_finished

T = TypeVar("T")
DRAFTS, TOP_P = 32, 0.98
DEVICE = devices.best_device()


def plain_drafts(model: Any, tokenizer: Any, prompts: Sequence[Prompt]) -> list[list[str]]:
    """`generate()` with `num_return_sequences`, each row stopping at its first sentence end."""
    pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    stops = torch.tensor([is_finished(piece) or "\n" in piece for piece in pieces], device=DEVICE)
    drafts = []
    for prompt in prompts:
        inputs = tokenizer(prompt.text, return_tensors="pt").to(DEVICE)
        output = model.generate(
            input_ids=inputs["input_ids"],
            attention_mask=inputs["attention_mask"],
            do_sample=True,
            top_p=TOP_P,
            top_k=0,
            num_return_sequences=DRAFTS,
            max_new_tokens=TOKENS_A_SENTENCE,
            stopping_criteria=StoppingCriteriaList([lambda ids, *_, **__: stops[ids[:, -1]]]),
            pad_token_id=tokenizer.eos_token_id,
        )
        written = output[:, inputs["input_ids"].shape[1] :]
        drafts.append(tokenizer.batch_decode(written, skip_special_tokens=True))
    return drafts


def ratio(work: str, ours: float, baseline: float, target: float) -> Result:
    figures = f"{ours:.1f} against {baseline:.1f}: {ours / baseline:.1f}x"
    return Result(work, figures, f"{target}x", ours >= target * baseline)


def in_turns(works: Sequence[Callable[[Sequence[T]], int]], things: Sequence[T]) -> list[float]:
    """Each work's count a second. They take turns on parts, so that a busy spell slows all."""
    totals = np.zeros((len(works), 2))
    for work in works:
        work(things[:1])  # warming up
    for part in chunks(things, len(things) // 3):
        totals += [timed(functools.partial(work, part)) for work in works]
    return list(totals[:, 0] / totals[:, 1])


def generation(name: str, prompts: Sequence[Prompt]) -> Result:
    """Both sample from the whole vocabulary."""

    def usable(some: Sequence[Prompt], drafts: list[list[str]]) -> int:
        return sum(len(screen(prompt, texts)) for prompt, texts in zip(some, drafts, strict=True))

    torch.manual_seed(0)
    model, tokenizer = loading.load(name, "generator")
    model.to(DEVICE)
    generator = Generator.load(name)
    ours, baseline = in_turns(
        [
            lambda some: usable(some, generator.draft(some, DRAFTS, TOP_P, 0)),
            lambda some: usable(some, plain_drafts(model, tokenizer, some)),
        ],
        prompts,
    )
    return ratio("Usable endings a second", ours, baseline, 4)


@torch.inference_mode()
def plain_scores(model: Any, tokenizer: Any, questions: Sequence[Question]) -> int:
    """A float32 cross-encoder over length-sorted batches."""
    pairs = [(question.context, ending) for question in questions for ending in question.endings]
    encoded = tokenizer(*map(list, zip(*pairs, strict=True)))
    lengths = [len(ids) for ids in encoded["input_ids"]]
    for batch in devices.by_tokens(lengths, devices.token_budget(DEVICE)):
        rows = {key: [column[index] for index in batch] for key, column in encoded.items()}
        model(**tokenizer.pad(rows, return_tensors="pt").to(DEVICE)).last_hidden_state.mean(1).cpu()
    return len(pairs)


def scoring(name: str, prompts: Sequence[Prompt], others: Sequence[Prompt]) -> list[Result]:
    """Real endings of other items stand in for candidates: only their lengths matter here."""
    rng = np.random.default_rng(0)
    questions = [
        Question(
            "",
            p.text,
            [
                p.true_ending,
                *(others[i].true_ending for i in rng.choice(len(others), DRAFTS - 1, False)),
            ],
        )
        for p in prompts
    ]
    model, tokenizer = loading.load(name, "encoder")
    model.to(DEVICE)
    fast = Transformer(Encoder(name, QUICK.filtering.encoder.training))
    fast.fit([Question("", q.context, q.endings[:4]) for q in questions], 0)
    reference = Transformer(Encoder(name, QUICK.filtering.encoder.training), exact=True)
    reference.set_weights(fast.get_weights())
    ours, baseline = in_turns(
        [
            lambda some: sum(map(len, fast.score(some))),
            lambda some: plain_scores(model, tokenizer, some),
        ],
        questions,
    )
    scores = fast.score(questions[:16])
    alone = [Question("", q.context, [ending]) for q in questions[:16] for ending in q.endings]
    exact = np.concatenate(reference.score(alone)).reshape(-1, DRAFTS)
    agreement = np.mean([spearmanr(a, b).statistic for a, b in zip(exact, scores, strict=False)])
    return [
        ratio("Candidates scored a second", ours, baseline, 4),
        Result(
            "Rank correlation with float32, one ending at a time",
            f"{agreement:.4f}",
            "0.99",
            bool(agreement >= 0.99),
        ),
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--full", action="store_true", help="also time filtering, which is slow")
    options.add_argument("--items", type=int, default=1000, help="for --full")
    options.add_argument("--pools", type=Path, help="keep --full's candidates in this JSONL file")
    options.add_argument("--random-weights", action="store_true", help="for speed alone")
    arguments = options.parse_args()
    prompts = real_prompts(arguments.data, 1000)
    generator, encoder = QUICK.generation.model, QUICK.filtering.encoder.model
    with (
        save_random_models(prompts)
        if arguments.random_weights
        else nullcontext((generator, encoder)) as (generator, encoder)
    ):
        note(f"On {DEVICE}, in {devices.fast_dtype(DEVICE)}.")
        results = [
            generation(generator, prompts[:9]),
            *scoring(encoder, prompts[:60], prompts[60:]),
        ]
    if arguments.full:
        results.append(
            time_to_hardness(real_prompts(arguments.data, arguments.items), arguments.pools)
        )
    report(results, arguments.check)


if __name__ == "__main__":
    main()
