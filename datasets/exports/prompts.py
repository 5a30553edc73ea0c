"""A suite's prompts, for drawing its images with another program."""

import json
from collections.abc import Iterator
from pathlib import Path

from ..suites.groups import Prompt
from ..suites.suite import Suite
from .folder import save_manifest

PROMPTS_FILE = "prompts.jsonl"


def write_prompts(suite: Suite, folder: Path) -> None:
    """List each prompt that a run can judge, with the path where `folder:` looks for its image.

    The questions stay behind, since they give the answers away.
    """
    lines = [json.dumps(line) + "\n" for line in _lines(suite)]
    (folder / PROMPTS_FILE).write_text("".join(lines), encoding="utf-8", newline="\n")
    origin = {"source": suite.source, "suite_version": suite.version, "authorship": suite.authorship}
    save_manifest(folder, "prompts", **origin, n=len(lines), fingerprint=suite.fingerprint)


def _lines(suite: Suite) -> Iterator[dict[str, str]]:
    for group in suite:
        if group.judgeable:
            yield from (_line(prompt, group.key, level=level) for level, prompt in group.prompts.items())
    for item in suite.items:
        if item.prompt.judgeable:
            yield _line(item.prompt, item.group, diagnostic=item.diagnostic)


def _line(prompt: Prompt, group: str, *, level: str = "", diagnostic: str = "") -> dict[str, str]:
    path = f"{prompt.image}.png"
    return {"prompt": prompt.text, "path": path, "group": group, "level": level, "diagnostic": diagnostic}
