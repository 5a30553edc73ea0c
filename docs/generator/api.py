"""The Python API: what `dolab` exports, and what tests/released/interface.txt promises besides."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from markup import code, link, table
from source import declaration, described, docstring, lineage, member, sections

import dolab
from dolab.core.options import Options, fields_of
from dolab.datasets.store.row import View
from dolab.simulators.render.renderer import Frame
from dolab.simulators.shapes import Look

INTERFACE = (Path(__file__).parents[2] / "tests/released/interface.txt").read_text(encoding="utf-8")
PARTS = {
    "datasets": "Data",
    "evaluators": "Evaluating",
    "scm": "Causal models",
    "simulators": "Scenes",
    "core": "Errors",
}
SUPPORTING = (View, Frame, Look)
"""Users meet these as results and keywords, and never import them."""


def python_page() -> Iterator[str]:
    names = {f"dolab.{name}": getattr(dolab, name) for name in dolab.__all__}
    for module, name in re.findall(r"^(dolab(?:\.[a-z_]+)+)\.(\w+)(?:\(|$)", INTERFACE, re.MULTILINE):
        if name not in dolab.__all__:
            names[f"{module}.{name}"] = getattr(import_module(module), name)
    parts = defaultdict(list)
    for name in sorted(names, key=lambda name: (name.count("."), name.lower())):
        parts[_home(name, names[name]).split(".")[1]].append(name)
    yield "# The Python API"
    yield "Names and members that are not on this page may change in any release."
    links = {part: ", ".join(map(link, own)).replace("[dolab.", "[") for part, own in parts.items()}
    yield table(("part", "names in `dolab`"), [(title, links[part]) for part, title in PARTS.items()])
    for part, title in PARTS.items():
        yield f"## {title}"
        for name in parts[part]:
            yield f"### {name}"
            yield from _entry(name, names[name])
    yield "## Other types"
    for cls in SUPPORTING:
        yield f"### {cls.__name__}"
        yield from _sections(docstring(declaration(cls)))
        members = declaration(cls).members.values()
        yield from _members(cls, [x.name for x in members if x.is_public and "Callable" not in _type(x)])


def _home(name: str, thing: Any) -> str:
    """The module that a name comes from. Constants do not say."""
    return getattr(thing, "__module__", name if name.count(".") > 1 else "dolab.simulators")


def _entry(name: str, thing: Any) -> Iterator[str]:
    if inspect.isfunction(inspect.unwrap(thing)):
        yield f"```py\n{name}{_signature(thing, declaration(thing))}\n```"
        yield from _sections(inspect.getdoc(thing) or "")
    elif inspect.isclass(thing):
        yield from _class(name, thing)
    elif hasattr(thing, "__module__"):
        yield docstring(declaration(type(thing)))
    else:
        yield f"It is {code(repr(thing))}."


def _class(name: str, cls: type) -> Iterator[str]:
    if f"\n{name}(" in INTERFACE:
        yield f"```py\n{name}{_signature(cls)}\n```"
    yield from _sections(docstring(declaration(cls)))
    if Options in lineage(cls):
        yield table(("argument", "meaning"), [(code(x.name), x.option.help) for x in fields_of(cls).values()])
    if base := next((x.__name__ for x in lineage(cls)[1:] if x.__name__ in dolab.__all__), ""):
        yield f"It extends {link(f'dolab.{base}')}."
    listed = re.findall(rf"^{re.escape(name)}(?:: (.*)|\.(\w+)\()", INTERFACE, re.MULTILINE)
    yield from _members(cls, [each for line in listed for each in " ".join(line).split()])


def _members(cls: type, names: list[str]) -> Iterator[str]:
    attributes = described(cls, "attributes")
    members = {each: member(cls, each) for each in (*attributes, *names)}
    methods = {each: found for each, found in members.items() if found is not None and found.is_function}
    rows = [
        (code(each), _type(found), attributes.get(each) or docstring(found))
        for each, found in members.items()
        if each not in methods
    ]
    yield table(("attribute", "type", "meaning"), rows)
    for each, found in methods.items():
        yield f"#### {code(f'{cls.__name__}.{each}{_signature(getattr(cls, each), found)}')}"
        yield from _sections(docstring(found))


def _type(declared: Any) -> str:
    annotation = getattr(declared, "annotation", None)
    if str(annotation).startswith("Annotated["):
        annotation = annotation.slice.elements[0]
    return code(annotation) if annotation else ""


class _Unprintable:
    def __repr__(self) -> str:
        return "..."


def _signature(function: Any, declared: Any = None) -> str:
    """Without the arguments' types, which would bury their names."""
    parameters = []
    for each in inspect.signature(function).parameters.values():
        default = each.default
        if default is not each.empty and not re.fullmatch(r"[^<]{1,60}", repr(default)):
            default = _Unprintable()
        if each.name != "self":
            parameters.append(each.replace(annotation=each.empty, default=default))
    returns = f" -> {declared.returns}" if declared and declared.returns else ""
    return f"{inspect.Signature(parameters)}{returns}"


def _sections(text: str) -> Iterator[str]:
    for section in sections(text):
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters":
                yield table(("argument", "meaning"), [(code(x.name), x.description) for x in section.value])
            case "attributes":
                pass  # they join the table of members
            case "returns":
                yield f"**Returns:** {section.value[0].description}"
            case "raises":
                yield "\n\n".join(f"**Raises `{x.annotation}`:** {x.description}" for x in section.value)
            case kind:
                raise ValueError(f"The reference has no form for a docstring's {kind}:\n{text}")
