"""A contrast in words: its three prompts, its questions, and what would make them unfair to a generator."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ....simulators.words import Words
from ..groups import (
    ASSESSMENT_POINT,
    INTEGRITY_QUESTION,
    LOGIC_CONSISTENCY,
    PLAIN_RUBRIC,
    WORLDS,
    JudgeQuestion,
    Prompt,
    rubric,
    standard_question,
)
from .contrasts import PREDICTABLE, Contrast, LawSampler

CLIP_TOKENS = 77
_PLACES = {"left", "right", "top", "bottom", "middle", "centre", "center", "side", "foot", "same", "other"}


def write_prompts(sampler: LawSampler, contrast: Contrast, image: str) -> dict[str, Prompt]:
    """By level. Few words are added and the law comes first, since text encoders cut a prompt's end."""
    law, words = sampler.law, sampler.words
    ordinary, altered = (_clauses(words, contrast.labels[world], contrast.outcome) for world in WORLDS)
    first, second = (_questions(contrast, words, world) for world in WORLDS)
    law_alone = f"In this world: {_sentence(law.statement)} {_sentence(contrast.set_up)}"
    return {
        "L1": Prompt(
            " ".join(_sentence(part) for part in (law.ordinary, contrast.set_up) if part),
            f"{image}_l1",
            first,
            _sentence(ordinary),
        ),
        "L2": Prompt(f"{law_alone} So {altered}.", f"{image}_l2", second, _sentence(altered)),
        "L3": Prompt(law_alone, f"{image}_l3", second, _sentence(altered)),
    }


def wording_faults(sampler: LawSampler, contrast: Contrast) -> Iterator[tuple[str, str]]:
    """Yield a description and its details for each way in which the words could fail a fair picture."""
    prompts = write_prompts(sampler, contrast, "")
    if sampler.best_share < PREDICTABLE:
        share = f"at best {sampler.best_share:.0%} of the states that a set-up describes have the outcome"
        yield "the set-up's words do not settle the outcome", share
    asked = " ".join(
        sampler.words.phrase(name, label)
        for prompt in prompts.values()
        for question in prompt.questions
        for name, label in question.expects.items()
    )
    things = dict.fromkeys(re.findall(r"\bthe (\w+)", asked.casefold()))
    told = prompts["L1"].text.casefold()
    if unnamed := [thing for thing in things if thing not in _PLACES and thing.removesuffix("s") not in told]:
        yield "the questions ask about what the set-up does not name", ", ".join(unnamed)
    if numbers := re.findall(r"\d[\d.]*", contrast.set_up):
        yield "the set-up gives numbers, which a picture without a scale cannot show", ", ".join(numbers)
    if (tokens := estimate_tokens(prompts["L2"].text)) > CLIP_TOKENS:
        yield f"a CLIP text encoder would cut L2 at {CLIP_TOKENS} tokens", f"it has about {tokens}"


def estimate_tokens(text: str) -> int:
    """About how many tokens CLIP makes of English: two to enclose it, one for a word or sign, two if long."""
    return 2 + sum(2 if len(piece) > 8 else 1 for piece in re.findall(r"[^\W\d_]+|\S", text))


def _sentence(text: str) -> str:
    text = text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")


def _clauses(words: Words, labels: Mapping[str, str], names: Iterable[str]) -> str:
    *others, last = (words.phrase(name, labels[name]) for name in names)
    if len(others) > 1:
        return f"{', '.join(others)}, and {last}"
    return " and ".join([*others, last])


def _questions(contrast: Contrast, words: Words, world: str) -> tuple[JudgeQuestion, ...]:
    """The questions whose right picture is this world's. Both worlds get the same wording."""
    labels = contrast.labels[world]
    (other,) = (contrast.labels[name] for name in WORLDS if name != world)

    def answered(
        question: JudgeQuestion, names: Iterable[str], by_misses: tuple[float, ...]
    ) -> JudgeQuestion:
        """`by_misses` is the rubric's score when none, one, ... of the expected labels are missed."""
        expects = {name: labels[name] for name in names}
        misses = {
            w: sum(contrast.labels[w][name] != expects[name] for name in expects) for w in contrast.labels
        }
        truth = {w: by_misses[count] if count < len(by_misses) else 0.0 for w, count in misses.items()}
        return replace(question, expects=expects, truth=truth)

    # With other causes the ordinary law can give the altered outcome, so the outcome alone proves nothing.
    given = f", while {_clauses(words, labels, contrast.causes)}" if contrast.causes else ""
    point = standard_question(
        ASSESSMENT_POINT,
        f"Does the picture show that {_clauses(words, labels, contrast.outcome)}{given}?",
        rubric(
            "Every part of this is plainly shown.",
            "No part of it is plainly false, but some part is hard to tell.",
            f"Some part is false or absent, as when {_clauses(words, other, contrast.outcome)}.",
        ),
    )
    whole = (*contrast.context[world], *contrast.outcome)
    consistency = standard_question(
        LOGIC_CONSISTENCY,
        f"Does the whole scene agree with this: {'; '.join(words.phrase(n, labels[n]) for n in whole)}?",
        rubric("All of these hold.", "All but one hold.", "Two or more do not hold.")
        if len(whole) > 1
        else PLAIN_RUBRIC,
    )
    return (
        answered(INTEGRITY_QUESTION, (), (1.0,)),
        answered(point, (*contrast.outcome, *contrast.causes), (1.0,)),
        answered(consistency, whole, (1.0, 0.5)[: len(whole)]),
    )
