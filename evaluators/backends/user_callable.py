"""A user's function or class that stands for a model or an image generator."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any, TypeVar

from ...core.errors import DolabError, InputError
from ...core.user_code import code_hash, describe_error, dotted_name, load_object, locate
from .definition import definition_hash

Result = TypeVar("Result")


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
