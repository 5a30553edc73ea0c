"""The flags of each command, and the keys of studies and recipes."""

import inspect
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING
from pathlib import Path
from types import SimpleNamespace
from typing import Any, get_args

import typer
from markup import code, codes, link, table

import dolab
from dolab.cli.flags import RENAMED
from dolab.cli.main import app
from dolab.core.options import Field, Options, fields_of, listed
from dolab.datasets.generation import recipe
from dolab.datasets.generation.options import FileOptions
from dolab.datasets.suites.options import SuiteOptions
from dolab.evaluators.runs.kinds import Kind, all_kinds
from dolab.evaluators.study import file as study_file
from dolab.evaluators.study.entrants import GROUPS, Entrant
from dolab.evaluators.study.tables import RunTable

KINDS = {kind.command: kind for kind in all_kinds()}
FUNCTIONS = {"cf build": "build_suite", "cf score": "score_suite", "templates": "write_templates"}
"""Of the commands that start no run, those whose function has another name."""


def commands_page() -> Iterator[str]:
    commands = dict(_commands(typer.main.get_command(app)))
    yield "# Commands"
    yield (
        "A command exits with 0 when it is done, with 1 when a check failed or its work is incomplete or was "
        "stopped, and with 2 on bad input. A run's folder refuses another value of a flag that *decides* the "
        "answers, unless its meaning says otherwise. `options.x` stands for `options=ModelOptions(x=...)`."
    )
    rows = [(link(f"dolab {words}"), each.help.partition("\n\n")[0]) for words, each in commands.items()]
    yield table(("command", "what it does"), rows)
    for words, command in commands.items():
        function = _function(words)
        yield f"## dolab {words}"
        yield inspect.cleandoc(command.help)
        if function:
            yield f"In Python it is {link(f'dolab.{function.__name__}', 'python.md')}."
        keywords = inspect.signature(function).parameters if function else {}
        rows = [_flag_row(command, each, keywords, is_run=words in KINDS) for each in command.params]
        yield table(("flag", "in Python", "default", "decides", "meaning"), rows)


def _commands(group: Any, before: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{before}{name} ")
        else:
            yield before + name, command


def _function(command: str) -> Callable[..., Any] | None:
    """The public function that does a command's work. That of a kind of run takes its options and `out`."""
    if command not in KINDS:
        return getattr(dolab, FUNCTIONS.get(command, command.replace("-", "_")), None)
    wanted = {*fields_of(KINDS[command].options), "out"}
    functions = filter(inspect.isfunction, (getattr(dolab, name) for name in dolab.__all__))
    return next((each for each in functions if wanted <= inspect.signature(each).parameters.keys()), None)


def _flag_row(command: Any, flag: Any, keywords: Collection[str], *, is_run: bool) -> list[str]:
    annotation = inspect.signature(command.callback).parameters[flag.name].annotation
    field = next((each for each in get_args(annotation) if isinstance(each, Field)), None)
    meaning, _, default = (flag.help or "").partition(" [default: ")
    if not default and flag.default not in (None, False):
        default = str(flag.default)
    if flag.required or (field and field.default is MISSING):
        default = "required"
    if not flag.opts[0].startswith("-"):
        spelling = flag.metavar or flag.name.upper()
    elif flag.is_flag:
        spelling = ", ".join(flag.opts)
    else:
        spelling = f"{', '.join(flag.opts)} {flag.metavar or flag.name.upper()}"
    keyword = next((x for x in keywords if flag.name in (x, RENAMED.get(x))), "")
    if field in fields_of(dolab.ModelOptions).values() and "options" in keywords:
        keyword = f"options.{flag.name}"
    if keyword and field and field.default is True:
        keyword += "=False"
    decides = "yes" if is_run and field and field.option.decides else ""
    return [code(spelling), keyword and code(keyword), default.removesuffix("]"), decides, meaning]


def study_page() -> Iterator[str]:
    yield "# The keys of studies and recipes"
    yield "Both are TOML files, whose paths start at the file's own folder."
    yield "## A study"
    yield f"At its top it may have a `title` for its report, {_format_keys(study_file)} The rest is tables."
    yield "### data"
    yield "`[data.NAME]` is a file to generate. For one that you have, give its path as `file`, alone."
    yield _keys(FileOptions, defaults={"scene": "NAME"})
    yield "### suites"
    yield "`[suites.NAME]` is a suite to build."
    yield _keys(SuiteOptions, defaults={"source": "NAME"})
    for section, group in GROUPS.items():
        yield f"### {section}"
        yield f"`[{section}.NAME]` is one that runs can choose by NAME, which is also its label by default."
        yield _keys(group)
    yield "### options"
    yield "The table `options`, as in `[models.NAME.options]`, says how one is reached or run."
    yield _keys(dolab.ModelOptions)
    for kind in KINDS.values():
        if kind.table:
            yield from _run_table(kind)
    yield "## A recipe"
    yield (
        f"Each table `[files.NAME]` gives NAME.h5, and has the keys of {link('data')} other than `file`. "
        f"At its top a recipe may have {_format_keys(recipe)} These keys there hold for every file that "
        f"does not set them: {codes(recipe.SHARED_KEYS)}."
    )


def _format_keys(module: Any) -> str:
    return f'`format = "{module.FORMAT}"` and `format_version = {module.FORMAT_VERSION}`.'


class _Keys(dict[str, Any]):
    """Claims to have every key, or none. The value of each is its own name."""

    def __init__(self, is_full: bool) -> None:
        self.is_full = is_full

    def __contains__(self, key: object) -> bool:
        return self.is_full

    def pop(self, key: str, *default: Any) -> str:
        return key


def _asked_for(kind: Kind, keys: _Keys, unless_named: str) -> list[list[str]]:
    """A kind declares its table's keys by asking for them, so it is given a table that takes notes."""
    rows = []

    class Watched(RunTable):
        def _chosen(self, section: str, names: object) -> list[Any]:
            if isinstance(names, list):
                rows.append([code(names[0]), "required", "", f"The name of one of the {link(section)}."])
            else:
                rows.append([code(names), unless_named, "", f"Names of tables of {link(section)}."])
            if group := GROUPS.get(section):
                required = {name: name for name, x in fields_of(group).items() if x.default is MISSING}
                return [Entrant(section, section, group(**required))]
            return [SimpleNamespace(name=section, path=Path())]

        def grid(self, group: type[Options], **given: Any) -> Any:
            rows.extend(_key_rows(group, {*given, "cache", "budget"}, {}, is_grid=True))
            raise dolab.InputError("That is the last thing that it asks for.")

    with suppress(dolab.InputError):
        list(kind.study_runs(Watched(keys, {}, Path(), Path(), cache=False)))
    return rows


def _run_table(kind: Kind) -> Iterator[str]:
    usual = _asked_for(kind, _Keys(is_full=False), "all")
    others = _asked_for(kind, _Keys(is_full=True), "none" if usual else "all")
    rows = usual + [row for row in others if row[0] not in (each[0] for each in usual)]
    yield f"### {kind.table}"
    grid = " List values for *grid* keys to get a run of each combination." if any(x[2] for x in rows) else ""
    yield f"`[{kind.table}.NAME]` gives runs of {link(f'dolab {kind.command}', 'commands.md')}.{grid}"
    yield table(_HEADER, rows)


_HEADER = ("key", "default", "grid", "meaning")


def _keys(group: type[Options], defaults: Mapping[str, str] | None = None) -> str:
    return table(_HEADER, _key_rows(group, (), defaults or {}, is_grid=False))


def _key_rows(
    group: type[Options], left_out: Collection[str], defaults: Mapping[str, str], *, is_grid: bool
) -> Iterator[list[str]]:
    for name, field in fields_of(group).items():
        if name not in left_out:
            grid = "yes" if is_grid and field.option.grid else ""
            yield [code(name), defaults.get(name) or _in_toml(field.default), grid, _meaning(field)]


def _in_toml(default: object) -> str:
    if default is MISSING:
        return "required"
    return "" if default is None or not listed(default) else code(json.dumps(default))


def _meaning(field: Field) -> str:
    if field.group:
        section = next((name for name, group in GROUPS.items() if group is field.group), "options")
        return f"{field.option.help} It has the keys of {link(section)}."
    if field.choices:
        return f"{field.option.help} {'Any' if field.many else 'One'} of {codes(field.choices)}."
    return field.option.help
