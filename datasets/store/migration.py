"""The one migration of data files: all in which a stored file may differ from one that is written today.

Versions 1 to 3 have the same columns, so only attributes change. Digests still cover them as they are stored.
"""

import json
from collections.abc import Mapping
from typing import Any

from ...simulators.words import Words
from .design import Design

ONCE_UNNUMBERED = ("pendulum", "flow", "ramp")
"""Scenes whose marks have no numbers in a file that does not say."""


def migrated(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A file's attributes as the current version has them, with `outdated` if no request gives its rows."""
    config, words = json.loads(stored["config"]), json.loads(stored["words"])
    if config.get("source") in ONCE_UNNUMBERED:
        config["parameters"].setdefault("numbered", False)
    words.setdefault("input", _input_implied_by(words.get("evidence", "")))
    attrs = {**stored, "config": json.dumps(config), "words": json.dumps(words)}
    if stored["format_version"] < 3 and Design.from_attrs(stored).limits_after:
        attrs["outdated"] = "when it was made, a condition with after: also removed before states"
    return attrs


def stored_words(words: Words) -> str:
    """The attribute `words`. Fingerprints cover it, so it leaves out what `migrated` puts back."""
    implied = ("input", _input_implied_by(words.evidence))
    return json.dumps(dict(item for item in words.to_json().items() if item != implied))


def _input_implied_by(caption: str) -> str:
    return caption.removeprefix("Only ").rstrip(". ")
