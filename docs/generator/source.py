"""What only the source text holds: the docstrings of attributes, and annotations as they were written."""

import functools
import inspect
import sys
from pathlib import Path
from typing import Any, get_origin

import griffe
from typing_extensions import get_original_bases


@functools.cache
def _module(name: str) -> griffe.Module:
    path = Path(inspect.getfile(sys.modules[name]))
    return griffe.visit(name, path, path.read_text(encoding="utf-8"))


def declaration(thing: Any) -> Any:
    """That of a class or a function at the top of a module."""
    return _module(thing.__module__)[thing.__name__]


def lineage(cls: type) -> list[type]:
    """The class and its bases in this project. A TypedDict has none in its `__mro__`."""
    if cls.__module__.partition(".")[0] not in ("dolab", "undeclared"):
        return []
    bases = (x for base in get_original_bases(cls) for x in lineage(get_origin(base) or base))
    return list(dict.fromkeys([cls, *bases]))


def member(cls: type, name: str) -> Any:
    """The nearest declaration of a member that has a docstring, or else the nearest one."""
    found = [own[name] for own in (declaration(base).members for base in lineage(cls)) if name in own]
    return max(found, key=lambda each: each.has_docstring, default=None)


def docstring(declared: Any) -> str:
    return declared.docstring.value if declared is not None and declared.docstring else ""


def sections(text: str) -> list[griffe.DocstringSection]:
    # griffe takes all before a result's first colon for its type, and ours are plain sentences.
    text = text.replace("Returns:\n    ", "Returns:\n    Any: ")
    style = {"warnings": False, "returns_multiple_items": False, "returns_named_value": False}
    return griffe.Docstring(text).parse("google", **style)


def described(cls: type, *kinds: str) -> dict[str, str]:
    """By name, the lines of the "parameters" or "attributes" in the docstrings of a class and its bases."""
    found = (x for base in reversed(lineage(cls)) for x in sections(docstring(declaration(base))))
    return {x.name: x.description for section in found if section.kind.value in kinds for x in section.value}
