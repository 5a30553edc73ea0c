"""The guide works. Its `sh` and `python` blocks are run, and its `console` blocks are checked.

A `text` block is output of the block before it. It may leave out lines, and "..." stands for part of one.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from dolab.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def shows(printed, line):
    """Whether the line was printed, however it was wrapped and aligned."""
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("..."))
    return re.search(pattern, " ".join(printed.split()))


@each_page
def test_the_pages_commands_run_and_print_what_it_shows(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = ""
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "text":
            assert not [line for line in code.splitlines() if not shows(printed, line)], printed
        elif command := INTERPRETERS.get(language):
            done = subprocess.run(
                [*command, code],
                cwd=tmp_path,
                env=os.environ | {"PATH": path, "COLUMNS": "120"},
                capture_output=True,
                text=True,
            )
            printed = done.stdout + done.stderr
            assert done.returncode == 0, f"{code}\n{printed}"


def test_the_guide_is_short():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in PAGES) <= 15_000


@each_page
def test_commands_that_are_not_run_use_flags_that_exist(page):
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        for line in re.findall(r"^(?:\$ )?dolab (.*)", code.replace("\\\n", " "), re.MULTILINE):
            if language != "console":
                continue
            command, words = typer.main.get_command(app), shlex.split(line, comments=True)
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            flags = {
                flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)
            }
            assert {word.split("=")[0] for word in words if word.startswith("--")} <= flags, line


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", page.read_text(encoding="utf-8"))):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {
                re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings
            }, target
