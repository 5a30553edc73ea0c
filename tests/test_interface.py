"""What the manual of a release shows is still there. released/interface.txt lists it."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest
import typer

import dolab
from dolab.cli.main import app

LINES = (Path(__file__).parent / "released" / "interface.txt").read_text().splitlines()


def each(pattern):
    found = [match.groups() for line in LINES if (match := re.fullmatch(pattern, line))]
    assert found
    return found


def resolved(name):
    module = re.match(r"dolab(\.scm|\.evaluators\.parsing|\.simulators\.scenes\.\w+)?", name)[0]
    return pkgutil.resolve_name(name.replace(f"{module}.", f"{module}:", 1))


def test_every_command_has_its_flags():
    for words, flags in each(r"dolab((?: [a-z][\w-]*)*)((?: -\S+)*)"):
        command = typer.main.get_command(app)
        for word in words.split():
            command = command.commands[word]
        assert set(flags.split()) <= {flag for each in command.params for flag in each.opts}, words


def test_every_scene_has_its_parameters():
    for scene, keys in each(r"dolab generate (\w+) --set (.*)"):
        assert set(keys.split()) <= dolab.load_scene(scene).Parameters.model_fields.keys(), scene


def test_every_name_takes_its_arguments():
    for name, positional, keywords in each(r"(dolab\.[\w.]+)(?:\(([^*]*)\*?(.*)\))?"):
        found = resolved(name)
        if positional is not None:
            taken = [each for each in inspect.signature(found).parameters if each != "self"]
            first = re.findall(r"\w+", positional)
            assert taken[: len(first)] == first and set(re.findall(r"\w+", keywords)) <= set(taken), name


def test_every_class_has_its_members():
    for name, members in each(r"(dolab\.[\w.]+): (.*)"):
        found = resolved(name)
        source = "".join(inspect.getsource(x) for x in found.__mro__ if x.__module__.startswith("dolab."))
        assigned = re.findall(r"(?:self\.|^    )(\w+)", source, re.MULTILINE)
        assert set(members.split()) <= {*dir(found), *assigned}, name


def test_every_exported_name_and_command_is_listed():
    listed = " ".join(LINES)
    commands = [f"dolab {name}" for name in typer.main.get_command(app).commands]
    for name in (*commands, *(f"dolab.{name}" for name in dolab.__all__)):
        if not re.search(rf"{re.escape(name)}\b", listed):
            pytest.fail(f"Add {name} to tests/released/interface.txt, with what the manual shows of it.")
