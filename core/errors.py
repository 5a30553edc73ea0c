"""The two ways in which a call fails on purpose. The command line turns them into exit codes."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType


class DolabError(Exception):
    """A failure whose message is written for the user."""


class InputError(DolabError, ValueError):
    """Bad input. The message names the cause and the remedy. Exit 2."""


class CheckFailed(DolabError):
    """A check failed, or work is incomplete. Exit 1."""


class CutShort(CheckFailed):
    """Work has stopped for an outside reason, such as a full disk, so what is done is worth keeping."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, suggesting the nearest one."""
    names = list(known)
    by_folded = {known_name.casefold(): known_name for known_name in names}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0.5)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names) or '(none)'}.")


def first_line(error: BaseException) -> str:
    """A library's error as one sentence, to go into a message of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(". ") + "."


@contextmanager
def within(place: object) -> Iterator[None]:
    """Say which file or table an error is about."""
    try:
        yield
    except DolabError as error:
        raise type(error)(f"{place}: {error}") from error


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an optional extra, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name or module}, which is not installed. "
            f"In the dolab checkout, run: pip install '.[{extra}]'"
        ) from error
