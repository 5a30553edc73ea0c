"""The controls with which a person answers a request, and the reply that their input makes."""

import json
import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..messages import Reply, Request, ranked
from ..schemas import fits

Entries = Mapping[str, Sequence[str]]
"""What the browser sent, by the name of each control."""

_NOT_CHOSEN = -1000.0  # a log-likelihood that is finite, and whose probability rounds to 0


@dataclass(frozen=True)
class Control:
    name: str
    title: str
    kind: Literal["one", "several", "number", "text"]
    schema: Mapping[str, Any]
    choices: tuple[Any, ...] = ()

    @property
    def labels(self) -> list[str]:
        return [("Yes" if each else "No") if isinstance(each, bool) else str(each) for each in self.choices]

    @property
    def keys(self) -> Sequence[str]:
        """A key for each of the first choices: its initial if that is unique, or else by its place."""
        initials = [label[:1].lower() for label in self.labels]
        if len(set(initials)) == len(initials) and all(
            each.isascii() and each.isalnum() for each in initials
        ):
            return initials
        # The key 1 must not choose the score 0.
        return string.ascii_lowercase if any(map(str.isdigit, initials)) else "123456789"

    @property
    def preselected(self) -> int | None:
        return self.choices.index(self.schema["default"]) if "default" in self.schema else None

    def read(self, entries: Entries) -> Any:
        given = entries.get(self.name, ())
        if self.kind == "text":
            return "".join(given).replace("\r\n", "\n").strip()
        if self.kind == "several":
            return [choice for number, choice in enumerate(self.choices) if str(number) in given]
        (entry,) = given
        if self.kind == "one":
            return self.choices[int(entry)]
        return int(entry) if self.schema["type"] == "integer" else float(entry)


class Form:
    """Controls for a request's options or schema. A request with neither gets a box for text."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._schema = {"enum": request.options} if request.options else request.schema or {}
        self.controls = list(_controls(self._schema, ()))

    def reply(self, entries: Entries) -> Reply:
        """The reply that the entries make. Raises `ValueError` or `LookupError` if they make none."""
        values = (control.read(entries) for control in self.controls)
        answer = _assemble(self._schema, values)
        if options := self._request.options:
            return ranked(options, [0.0 if option == answer else _NOT_CHOSEN for option in options])
        if not self._schema:
            return Reply(answer)
        text = json.dumps(answer, ensure_ascii=False, allow_nan=False)
        if not fits(text, self._schema):
            raise ValueError("The answer does not fit the schema.")
        return Reply(text)


def _controls(schema: Mapping[str, Any], titles: tuple[str, ...], name: str = "answer") -> Iterator[Control]:
    title = ": ".join(titles) or "answer"
    if "properties" in schema:
        for number, (key, inner) in enumerate(schema["properties"].items()):
            yield from _controls(inner, (*titles, inner.get("title", key)), f"{name}-{number}")
    elif "enum" in schema or schema.get("type") == "boolean":
        yield Control(name, title, "one", schema, tuple(schema.get("enum", (True, False))))
    elif "enum" in schema.get("items", {}):
        yield Control(name, title, "several", schema, tuple(schema["items"]["enum"]))
    elif "items" in schema:
        for number in range(schema.get("minItems", 1)):
            yield from _controls(schema["items"], (*titles, str(number + 1)), f"{name}-{number}")
    else:
        yield Control(
            name, title, "number" if schema.get("type") in ("number", "integer") else "text", schema
        )


def _assemble(schema: Mapping[str, Any], values: Iterator[Any]) -> Any:
    """The controls' values, in the objects and arrays that the schema nests them in."""
    if "properties" in schema:
        return {key: _assemble(inner, values) for key, inner in schema["properties"].items()}
    if "items" in schema and "enum" not in schema["items"]:
        return [_assemble(schema["items"], values) for _ in range(schema.get("minItems", 1))]
    return next(values)
