import inspect
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from dolab.cli.declared import filled, with_flags
from dolab.core.errors import InputError
from dolab.core.files import StrPath
from dolab.core.options import Count, Option, Options, Whole, beside, keywords


@dataclass(frozen=True, kw_only=True)
class Reach(Options):
    url: Annotated[str | None, Option("The server.", secret=True)] = None
    body: Annotated[Mapping[str, Any] | None, Option("More fields.")] = None


@dataclass(frozen=True)
class Trial(Options):
    files: Annotated[
        StrPath | Sequence[StrPath], Option("Data.", flag="FILE...", stored=False, rebase=beside)
    ]
    model: Annotated[object, Option("Who answers.", metavar="MODEL", stored=False)]
    _: KW_ONLY
    protocol: Annotated[Literal["paper", "strict"], Option("What is told.", label="{}")] = "paper"
    shots: Annotated[Whole | Sequence[Whole], Option("Demonstrations.")] = (0,)
    limit: Annotated[Count | None, Option("Rows.")] = None
    warmth: Annotated[float, Option("Of sampling.", label="warmth {:g}")] = 0.0
    graph: Annotated[bool, Option("State the graph.", label="no graph")] = True
    name: Annotated[str | None, Option("A label.", decides=False)] = None
    reach: Annotated[Reach | None, Option("How it is reached.", decides=False)] = None


@keywords(Trial)
def trial(options):
    """Try it.

    Returns:
        The options.
    """
    return options


def command_line(*words):
    app, found = typer.Typer(rich_markup_mode=None), []

    @app.command()
    @with_flags(Trial)
    def run(given, loud: bool = False):
        found.append((filled(Trial, given), loud))

    result = CliRunner().invoke(app, words, catch_exceptions=False)
    return found[0] if found else result.output


def test_keywords_flags_and_keys_give_the_same_options(tmp_path):
    path = tmp_path / "a.h5"
    called = trial(path, "m", shots=np.arange(2), graph=False, warmth=1, reach=Reach(body={"k": 1}))
    table = {"files": "a.h5", "shots": [0, 1], "graph": False, "warmth": 1, "reach": {"body": {"k": 1}}}
    flags = ["--model", "m", "--shots", "0,1", "--no-graph", "--warmth", "1", "--body", '{"k": 1}', "--loud"]
    assert Trial.from_table(table, tmp_path, model="m") == called
    assert command_line(str(path), *flags) == (called, True)
    assert (called.files, called.shots) == ((str(path),), (0, 1))


def test_the_identity_and_the_labels_follow_from_the_declarations():
    options = trial("a.h5", "m", protocol="strict", graph=False, name="mine")
    assert options.identity() == {
        "protocol": "strict",
        "shots": (0,),
        "limit": None,
        "warmth": 0,
        "graph": False,
    }
    assert options.labels() == {"protocol": "strict", "graph": "no graph"}


def test_help_lists_each_option():
    assert list(inspect.signature(trial).parameters)[:3] == ["files", "model", "protocol"]
    assert "    limit: Rows.\n" in trial.__doc__.partition("Returns:")[0]
    assert "What is told. [default: paper]" in command_line("--help")
    assert "Do not state the graph." in command_line("--help")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"protocol": "strikt"}, "Did you mean 'strict'"),
        ({"protocol": None}, "Unknown protocol None"),
        ({"shots": [0, -1]}, "`shots` should be greater than or equal to 0, not -1"),
        ({"shots": []}, "list of `shots` is empty"),
        ({"limit": True}, "`limit` should be a valid integer, not True"),
        ({"warmth": float("nan")}, "`warmth` should be a finite number"),
        ({"graph": "no"}, "`graph` should be a valid boolean"),
    ],
)
def test_a_bad_value_is_refused_by_name(given, message):
    with pytest.raises(InputError, match=message):
        trial("a.h5", "m", **given)


def test_a_value_that_may_hold_a_key_is_not_quoted():
    with pytest.raises(InputError, match=r"valid string\.$"):
        Reach(url=b"secret")


def test_what_is_missing_or_unknown_is_named():
    with pytest.raises(InputError, match="Add --model MODEL"):
        command_line("a.h5")
    with pytest.raises(InputError, match="The key model is missing"):
        Trial.from_table({"files": "a.h5"}, Path())
    with pytest.raises(InputError, match="Did you mean 'limit'"):
        Trial.from_table({"files": "a.h5", "limt": 3}, Path(), model="m")
