"""What `dolab info` says about a suite."""

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any, TypedDict

from ...core.files import StrPath
from .suite import FORMAT_VERSION, SUITE, open_suite


class UnjudgeableGroup(TypedDict):
    key: str
    levels: list[str]


class SuiteInfo(TypedDict):
    format: str
    format_version: int
    n: int
    distinct_groups: int
    source: str
    version: int | None
    authorship: str
    fingerprint: str
    state_fingerprint: str
    config: dict[str, Any]
    disciplines: dict[str, int]
    laws: dict[str, dict[str, int]]
    questions: int
    reference_images: bool
    diagnostics: dict[str, dict[str, int]]
    derived_groups: list[str]
    unjudgeable_groups: list[UnjudgeableGroup]
    unjudgeable_items: list[str]
    irregularities: list[dict[str, str]]


def suite_info(path: StrPath) -> SuiteInfo:
    """Counts, and every derived, unjudgeable or irregular thing by name, ready for JSON."""
    suite = open_suite(path)
    disciplines: Counter[str] = Counter()
    laws: dict[str, Counter[str]] = defaultdict(Counter)
    diagnostics: dict[str, Counter[str]] = defaultdict(Counter)
    questions = 0
    wordings: set[int] = set()
    derived: list[str] = []
    unjudgeable: list[UnjudgeableGroup] = []
    for group in suite:
        disciplines[group.discipline] += 1
        asked = [question for prompt in group.prompts.values() for question in prompt.questions]
        questions += len(asked)
        wordings.add(hash(tuple(prompt.text for prompt in group.prompts.values())))
        if any(question.derived for question in asked):
            derived.append(group.key)
        if levels := [level for level, prompt in group.prompts.items() if not prompt.judgeable]:
            unjudgeable.append({"key": group.key, "levels": levels})
        if group.simulation:
            laws[group.discipline][group.simulation.law] += 1
    for item in suite.items:
        diagnostics[item.diagnostic][item.category] += 1
    return {
        "format": SUITE,
        "format_version": FORMAT_VERSION,
        "n": len(suite),
        "distinct_groups": len(wordings),
        "source": suite.source,
        "version": suite.version,
        "authorship": suite.authorship,
        "fingerprint": suite.fingerprint,
        "state_fingerprint": suite.state_fingerprint,
        "config": suite.config,
        "disciplines": dict(disciplines),
        "laws": {scene: dict(counts) for scene, counts in laws.items()},
        "questions": questions,
        "reference_images": suite.simulated,
        "diagnostics": {name: dict(counts) for name, counts in diagnostics.items()},
        "derived_groups": derived,
        "unjudgeable_groups": unjudgeable,
        "unjudgeable_items": [item.key for item in suite.items if not item.prompt.judgeable],
        "irregularities": [asdict(odd) for odd in suite.irregularities],
    }
