"""A user's function or class that stands for a model or an image generator, and its identity."""

import dis
import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType
from typing import Any, TypeVar

from ...core.errors import DolabError, InputError
from ...core.user_code import code_hash, describe_error, dotted_name, load_object, locate

Result = TypeVar("Result")
_STORES = ("STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL")


class CallFailed(Exception):
    """The user's code raised an exception. The text describes it and names the user's line."""


class UserCallable:
    """Identifies, starts and calls the user's object. A class is instantiated when it is first needed.

    Args:
        given: The object, or "FILE.py:OBJECT".
        job: What it must do, for the error if it cannot be called: "takes messages and returns a string".
        revision: The user's label for its weights.
    """

    def __init__(self, given: Any, job: str, revision: str | None = None) -> None:
        self._path = None
        if isinstance(given, str):
            self._path, name = locate(given)
            self.identity = {"model": f"python:{self._path.name}:{name}", "revision": code_hash(self._path)}
            given = load_object(given)
        else:
            self.identity = {"model": f"python:{dotted_name(given)}"}
        self.name, self.given = self.identity["model"], given
        if not callable(given):
            raise InputError(
                f"{self.name} cannot be called. Give a function that {job}, or a class whose instances do."
            )
        if (version := getattr(given, "version", None)) is not None:
            self.identity["version"] = str(version)
        elif not self._path:
            self.identity["code"] = definition_hash(given)
        if revision:
            # A file's hash stands as its revision only while it has no other.
            self.identity |= {"revision": revision} | ({"code": code_hash(self._path)} if self._path else {})
        self.started: Any = None

    def start(self) -> Any:
        """The object to call: an instance of the class, or else the object as it was given."""
        if self.started is None:
            try:
                with redirect_stdout(sys.stderr):
                    self.started = self.given() if isinstance(self.given, type) else self.given
            except Exception as error:
                raise InputError(
                    f"{self.name} failed to start. {describe_error(error, self._path)}"
                ) from error
        return self.started

    def call(self, use: Callable[[Any], Result]) -> Result:
        """Return `use(started object)`, or raise `CallFailed`. What it prints goes to stderr."""
        started = self.start()
        try:
            with redirect_stdout(sys.stderr):
                return use(started)
        except DolabError:
            raise
        except (Exception, SystemExit) as error:
            raise CallFailed(describe_error(error, self._path)) from error


def definition_hash(root: Any) -> str:
    """A hash of a callable's code, the code of its module that it uses, and their strings and numbers.

    It leaves out what may change as the callable runs, such as a counter, a log or a client: lists,
    dictionaries, other modules' objects, and names that the code assigns.
    """
    module = getattr(root.func if isinstance(root, partial) else root, "__module__", None)
    values: list[tuple[str, str]] = []
    assigned: set[str] = set()
    seen: set[int] = set()

    def visit(name: str, thing: Any) -> None:
        if isinstance(thing, str | bytes | int | float | PurePath | None):
            values.append((name, repr(thing)))
        elif isinstance(thing, tuple | frozenset):
            for each in thing if isinstance(thing, tuple) else sorted(thing, key=repr):
                visit(name, each)
        elif id(thing) not in seen:
            seen.add(id(thing))
            if isinstance(thing, CodeType) and thing.co_name != "__init__":
                assigned.update(step.argval for step in dis.get_instructions(thing) if step.opname in _STORES)
            for part in _parts(thing, module):
                visit(*part)

    visit("", root)
    return hashlib.sha256(repr([each for each in values if each[0] not in assigned]).encode()).hexdigest()


def _parts(thing: Any, module: str | None) -> Iterator[tuple[str, Any]]:
    """What an object is made of, each part with the name that it is kept under, if it has one."""
    if isinstance(thing, CodeType):
        yield "", (thing.co_code, thing.co_names, thing.co_consts)
    elif isinstance(thing, partial):
        yield "", (thing.func, thing.args)
        yield from thing.keywords.items()
    elif isinstance(thing, MethodType):
        yield "", (thing.__func__, thing.__self__)
    elif getattr(thing, "__module__", None) != module:
        return
    elif isinstance(thing, FunctionType):
        yield "", (thing.__code__, thing.__defaults__)
        yield from (thing.__kwdefaults__ or {}).items()
        yield from ((name, thing.__globals__.get(name)) for name in _globals_read(thing.__code__))
        for name, cell in zip(thing.__code__.co_freevars, thing.__closure__ or (), strict=True):
            with suppress(ValueError):  # the variable has no value yet
                yield name, cell.cell_contents
    else:
        yield "", thing.__bases__ if isinstance(thing, type) else type(thing)
        for name, member in getattr(thing, "__dict__", {}).items():
            if callable(member) or not name.startswith("__"):
                yield name, getattr(member, "__func__", member)


def _globals_read(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_read(constant)
