"""A release's dataset card, written from its record."""

import json
import re
from pathlib import PurePath
from typing import Any

from hellaswag import money
from hellaswag.findings import Finding
from hellaswag.formats.release import TEST_LABELS
from hellaswag.splits import SHARES, VALIDATION
from hellaswag.stats import Estimate
from hellaswag.votes.agreement import describe_agreement


def write_card(record: dict[str, Any]) -> str:
    sections = [
        _front_matter(record),
        f"# {_plain(record['name'])}, version {record['version']}",
        *_warnings(record),
        _plain(record["description"]),
        "Each item has a context and four endings, of which one is the real continuation. "
        "It was made with HellaSwag Workbench, after Zellers et al. (2019).",
        *_origin(record),
        *_splits(record),
        *_use(record),
        *_making(record),
        *_judges(record),
        *_audit(record),
        *_validation(record),
        *_limits(record),
    ]
    return "\n\n".join(section for section in sections if section) + "\n"


def _plain(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#])", r"\\\1", " ".join(text.split()))


def _model(name: str, revision: str | None = None) -> str:
    # A local folder's path says more about the author's machine than about the model.
    shown = PurePath(name).name if PurePath(name).is_absolute() else name
    return _plain(shown) + (f" (revision {revision[:12]})" if revision else "")


def _front_matter(record: dict[str, Any]) -> str:
    licence = record["about"]["licence"]
    return "\n".join(
        [
            "---",
            f"pretty_name: {json.dumps(record['name'])}",
            *[f"license: {json.dumps(licence.lower())}"] * bool(re.fullmatch(r"[\w.-]+", licence)),
            "task_categories:\n- multiple-choice",
            "configs:\n- config_name: default\n  data_files:",
            *(
                f"  - {{split: {split}, path: data/{split}.jsonl}}"
                for split in SHARES
                if record["splits"][split]["items"]
            ),
            "---",
        ]
    )


def _warnings(record: dict[str, Any]) -> list[str]:
    warnings = []
    if record["simulated"]:
        warnings.append("> **Simulated.** Every vote was simulated. No person rated these items.")
    if record["unvalidated"]:
        warnings.append(
            f"> **Unvalidated.** {record['unvalidated']:,} of these items have not been approved "
            "in validation. Some of their wrong endings will be true, and some nonsense."
        )
    return warnings


def _origin(record: dict[str, Any]) -> list[str]:
    about = record["about"]
    lines = [
        f"- {name.capitalize()}: {_plain(about[name]) or 'not stated'}"
        for name in ("sources", "licence", "authors", "homepage")
    ]
    return ["## Origin", "\n".join([*lines, f"- Released: {record['date']}"])]


def _use(record: dict[str, Any]) -> list[str]:
    if not record["splits"][VALIDATION]["items"]:
        return []
    return [
        "## Use",
        "`datasets.load_dataset` takes this folder's path. From inside it, lm-evaluation-harness "
        "scores the validation split:",
        f"```sh\nlm_eval --include_path harness --tasks {record['task']} --model hf "
        "--model_args pretrained=MODEL\n```",
        "`inspect/validation.jsonl` is for Inspect AI's `json_dataset`. A model answers there by "
        "letter, so its scores are not comparable with the harness's.",
    ]


def _audit(record: dict[str, Any]) -> list[str]:
    if not record["audit"]:
        return ["## Shortcuts", "None was looked for: the audit was skipped, or had too few items."]
    findings = {"above": "**Shortcut**", "below": "**Below chance**", "": "Not flagged"}
    unsettled = "Unsettled: above chance, which could be luck"
    rows = [
        f"| {p['reads']} | {Estimate(p['accuracy'], p['low'], p['high'], p['items'])} "
        f"| {unsettled if p.get('unsettled') else findings[p['direction']]} |"
        for p in record["audit"]
    ]
    return [
        "## Shortcuts",
        "Linear probes were cross-validated by source. Only these shortcuts were looked for.",
        "\n".join(["| The probe reads | Accuracy | Finding |", "|---|---|---|", *rows]),
    ]


def _limits(record: dict[str, Any]) -> list[str]:
    return [
        "## Limits",
        "Some wrong endings may be plausible, and some true ones not. The items carry the topics "
        "and the biases of their source text, and a model that trained on that text may remember "
        "the true endings.",
        f"Please keep it out of training data. Its canary string is {record['canary']}.",
    ]


def _pay(crowd: dict[str, Any]) -> str:
    paid, hourly = (money.show(crowd[key] or 0, crowd["currency"]) for key in ("paid", "hourly"))
    wage = f", {hourly} an hour at the median time" if crowd["hourly"] else ""
    return f"- Paid on {crowd['crowd']}: {paid} for {crowd['sittings']:,} sitting(s){wage}"


def _splits(record: dict[str, Any]) -> list[str]:
    rows = [
        f"| {split} | {size['items']:,} | {size['zero_shot']:,} |"
        for split in SHARES
        for size in [record["splits"][split]]
    ]
    return [
        "## Splits",
        "\n".join(["| Split | Items | Of which zero-shot |", "|---|---:|---:|", *rows]),
        "Splits go by source. Zero-shot items come from categories that the training split lacks. "
        f"{record['left_out_as_leaks']:,} validation and test items were left out because their "
        "true ending stands in another item's context. Answer positions are balanced in each "
        f"split. The test labels are kept apart, in `{TEST_LABELS}`: do not publish that folder.",
    ]


def _making(record: dict[str, Any]) -> list[str]:
    if not (run := record["filter"]):
        return ["## Wrong endings", "They came with the imported file, and were not filtered here."]
    generation, filtering = run["settings"]["generation"], run["settings"]["filtering"]
    authors = [
        _model(name, generation["revision"] if name == generation["model"] else None)
        for name in record["generators"]
    ]
    names = dict.fromkeys(n for stage in filtering["stages"] for n in stage["discriminators"])
    encoder = _model(filtering["encoder"]["model"], filtering["encoder"]["revision"])
    return [
        "## Wrong endings",
        f"- Written by: {', '.join(authors) or 'the imported file'}\n"
        f"- Preset: {run['settings']['preset']}\n"
        f"- Discriminators: {', '.join(names)}\n"
        f"- Encoder: {encoder}\n"
        f"- Rounds of filtering: {run['rounds']}\n"
        f"- Best held-out accuracy before swaps: {Estimate(**run['first'])} in the first round, "
        f"{Estimate(**run['last'])} in the last\n"
        f"- Retrainings on approved items: {record['retrainings']}",
        "A filter's own figure flatters the benchmark, and filtering is unfair to models related "
        "to the filter.",
    ]


def _judges(record: dict[str, Any]) -> list[str]:
    if not record["judges"]:
        return [
            "## Hardness",
            "Unmeasured: no fresh judge has tried this release.",
        ]
    rows = [
        f"| {_plain(f.judge)} | {f.filtered} | {f.unfiltered} | {f.filtered.items:,} "
        f"| {f.reading} |"
        for f in map(Finding.from_json, record["judges"])
    ]
    header = "| Judge | This release | Unfiltered endings | Items tested | Reading |"
    return [
        "## Hardness",
        "Judges were trained afresh on this release, and tested on other sources. Figures are "
        "four-way accuracy with 95% intervals; chance is 25%. A larger model may do far better.",
        "\n".join([header, "|---|---|---|---:|---|", *rows]),
    ]


def _validation(record: dict[str, Any]) -> list[str]:
    figures = record["validation"]
    if figures["agreement"] is None:
        reviewed = figures["approved_by_reviewers"]
        return ["## Validation", f"Votes decided no item. Reviewers approved {reviewed:,}."]
    kind = "simulated " if record["simulated"] else ""
    lines = [
        f"- {figures['votes']:,} {kind}votes from {figures['annotators']:,} {kind}annotator(s)",
        f"- Validation agreement: the true ending was picked best in {figures['agreement']:.1%} of "
        f"a showing's {kind}votes, averaged over all showings, approved or not",
        f"- Wrong endings rejected: {figures['plausible_endings']:,} as plausible, "
        f"{figures['gibberish_endings']:,} as gibberish",
    ]
    rules = record["rules"]
    lines.append(
        f"- Each showing had {rules['min_votes']} to {rules['max_votes']} {kind}votes, "
        + ("counted alike" if rules["majority"] else "weighed by reliability")
        + f", and stopped at a confidence of {rules['confidence']}"
    )
    for stored in figures["rating_agreement"][:1]:
        lines.append(f"- Agreement on {kind}ratings: {describe_agreement(stored)}")
    lines += map(_pay, record["pay"])
    lines += ["- No pay went through HellaSwag Workbench"] * (not kind and not record["pay"])
    optional = {
        "excluded_annotators": "annotator(s) were excluded, and their votes are not counted",
        "flagged_annotators": "annotator(s) are flagged as careless, and their votes still count",
        "approved_by_reviewers": "item(s) were approved by a reviewer, whatever the votes said",
        "edited_by_reviewers": "item(s) were edited by a reviewer",
    }
    lines += [f"- {figures[key]:,} {text}" for key, text in optional.items() if figures[key]]
    if figures["repeat_votes"] or rules["allow_repeats"]:
        lines.append(
            f"- {figures['repeat_votes']:,} {kind}votes came from someone who had already seen the "
            "item or its source, which can give the answer away"
        )
    return [
        "## Validation",
        "\n".join(lines),
        "`votes.csv` has the votes, except on test items. They selected the items, so their "
        "agreement is not human accuracy. That is measured on a frozen release, and so is never "
        "part of this card.",
    ]
