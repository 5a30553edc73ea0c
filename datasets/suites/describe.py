"""What `dolab info` says about a suite."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from ...core.files import StrPath
from .suite import FORMAT_VERSION, SUITE, open_suite


def suite_info(path: StrPath) -> dict[str, Any]:
    """Counts, and every derived, unjudgeable or irregular thing by name, ready for JSON."""
    groups = list(suite := open_suite(path))
    asked = {x.key: [q for prompt in x.prompts.values() for q in prompt.questions] for x in groups}
    return {
        "format": SUITE,
        "format_version": FORMAT_VERSION,
        "n": len(suite),
        "distinct_groups": len({tuple(prompt.text for prompt in x.prompts.values()) for x in groups}),
        "source": suite.source,
        "version": suite.version,
        "authorship": suite.authorship,
        "fingerprint": suite.fingerprint,
        "state_fingerprint": suite.state_fingerprint,
        "config": suite.config,
        "disciplines": dict(Counter(group.discipline for group in groups)),
        "laws": _counts((group.discipline, group.simulation.law) for group in groups if group.simulation),
        "questions": sum(map(len, asked.values())),
        "reference_images": suite.simulated,
        "diagnostics": _counts((item.diagnostic, item.category) for item in suite.items),
        "derived_groups": [key for key, questions in asked.items() if any(q.derived for q in questions)],
        "unjudgeable_groups": [
            {"key": group.key, "levels": [level for level, x in group.prompts.items() if not x.judgeable]}
            for group in groups
            if not group.judgeable
        ],
        "unjudgeable_items": [item.key for item in suite.items if not item.prompt.judgeable],
        "irregularities": [asdict(odd) for odd in suite.irregularities],
    }


def _counts(pairs: Iterable[tuple[str, str]]) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for (outer, inner), count in Counter(pairs).items():
        counts[outer][inner] = count
    return dict(counts)
