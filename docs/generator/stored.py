"""The keys of what runs, comparisons, studies and audits write as JSON.

A kind of run's run.json and summary.json are the `config` and `scores` of its `StoredRun`. The lines of a
journal are the class that its folder uses, and whose docstring says "line of NAME.jsonl".
"""

import inspect
import pkgutil
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin, get_type_hints

from markup import code, codes, link, table
from source import declaration, described, docstring, lineage, member, sections
from undeclared import Comparison, StudyResults, Versioned

from dolab.core.options import Options, fields_of
from dolab.datasets.audit.findings import CHECKS, WARNINGS
from dolab.evaluators.checks.audit import AuditReport
from dolab.evaluators.runs.folder import RUN_FILE, SUMMARY_FILE, StoredRun
from dolab.evaluators.runs.kinds import Kind, all_kinds

PLAIN = {str: "text", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
JOURNAL = re.compile(r"line\s+of\s+(\w+\.jsonl)")


def json_page() -> Iterator[str]:
    files = defaultdict(list)
    for kind in all_kinds():
        for run in _runs(kind):
            for name, held in _files(run).items():
                files[kind.command, name].append(held)
    roots = [held for each in files.values() for held in each]
    objects = Objects([*roots, Versioned, Comparison, StudyResults, AuditReport])
    yield "# JSON keys"
    yield (
        "A key that does not apply may be absent, and later releases may add keys. Shares are from 0 to 1. "
        f"Each run.json and study.json also has the keys of {objects.describe(Versioned)}. "
        "With `--json`, a run prints its summary.json. A .jsonl file has an object on each line. "
        "Where a file may hold one of two, the run's arguments decide, as `--editor` does for a horizon."
    )
    rows = [
        (code(f"dolab {command}"), name, " or ".join(dict.fromkeys(map(objects.describe, held))))
        for (command, name), held in files.items()
    ]
    rows += [
        ("`dolab compare`", "`--json`", objects.describe(Comparison)),
        ("`dolab study`", "study.json, `--json`", objects.describe(StudyResults)),
        ("`dolab audit`", "`--json`", f"{objects.describe(AuditReport)}, and its {link('Checks')}"),
    ]
    yield table(("command", "file", "holds"), rows)
    for cls in objects.names:
        yield from objects.section(cls)
    yield "## Checks"
    yield "An audit makes those that have a meaning on its file."
    yield table(("check", "it fails if"), [(code(name), about) for name, about in CHECKS.items()])
    yield table(("warning", "it is given if"), [(code(name), about) for name, about in WARNINGS.items()])


def _package(cls: type) -> str:
    return cls.__module__.rpartition(".")[0]


def _classes_in(package: str) -> list[type]:
    """Those that its modules define or import."""
    modules = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    return [x for module in modules for x in vars(import_module(module.name)).values() if inspect.isclass(x)]


def _runs(kind: Kind) -> list[type]:
    """The classes of run that its folder defines."""
    package = _package(type(kind))
    found = (cls for cls in _classes_in(package) if _package(cls) == package and StoredRun in lineage(cls))
    return list(dict.fromkeys(found))


def _files(run: type) -> dict[str, Any]:
    """By the name of each file in a run's folder, the type of what it holds."""
    generic = next(x for base in lineage(run) for x in base.__orig_bases__ if get_origin(x) is StoredRun)
    config, scores = get_args(generic)
    own = inspect.get_annotations(run)
    files = {RUN_FILE: own.get("config", config), SUMMARY_FILE: own.get("scores", scores)}
    kinds = {_package(type(kind)) for kind in all_kinds()}
    packages = [_package(base) for base in lineage(run) if _package(base) in kinds]
    used = [cls for package in packages for cls in _classes_in(package)]
    shared = [cls for cls in used if _package(cls) not in kinds]
    for cls in [cls for cls in used if _package(cls) in packages] + shared:
        if found := JOURNAL.search(cls.__doc__ or ""):
            files.setdefault(found[1], cls)
    return files


def _keys(cls: type) -> dict[str, Any]:
    """The types of a class's keys, as they are stored."""
    hints = get_type_hints(cls)
    if not hasattr(cls, "model_fields"):
        return {name: hint for name, hint in hints.items() if name != "_"}
    return {field.validation_alias or name: hints[name] for name, field in cls.model_fields.items()}


def _is_object(hint: Any) -> bool:
    return get_origin(hint) is None and inspect.isclass(hint) and bool(lineage(hint))


def _is_options(hint: Any) -> bool:
    return _is_object(hint) and Options in lineage(hint)


class Objects:
    """The classes that some types lead to, each under a name of its own."""

    def __init__(self, roots: Sequence[Any]) -> None:
        self.names: dict[type, str] = {}
        waiting = deque(roots)
        while waiting:
            waiting.extend(self._reach(waiting.popleft()))
        uses = Counter(self.names.values())
        for cls, name in self.names.items():
            if uses[name] > 1:
                self.names[cls] = f"{name} ({cls.__module__.split('.')[2]})"

    def _reach(self, hint: Any) -> Iterable[Any]:
        """Name it if it is a new class, and give the types that it holds."""
        if not _is_object(hint):
            return () if get_origin(hint) is type else get_args(hint)
        if hint in self.names or _is_options(hint):
            return ()
        self.names[hint] = hint.__name__.lstrip("_")
        return _keys(hint).values()

    def describe(self, hint: Any) -> str:
        """A type in the words of JSON."""
        origin, arguments = get_origin(hint), get_args(hint)
        if origin in (Annotated, NotRequired, Required):
            return self.describe(arguments[0])
        if origin is Literal:
            return " or ".join(code(f'"{each}"') for each in arguments)
        if origin in (Union, UnionType):
            return " or ".join(dict.fromkeys(map(self.describe, arguments)))
        if origin is type:
            return PLAIN[str]
        if origin and issubclass(origin, Mapping):
            return "object" if arguments[1] in (Any, object) else f"{{name: {self.describe(arguments[1])}}}"
        if origin:
            items = [self.describe(each) for each in arguments if each is not ...]
            return f"[{', '.join(items)}{'' if items[1:] else ', …'}]"
        return link(self.names[hint]) if hint in self.names else PLAIN.get(hint, "any")

    def section(self, cls: type) -> Iterator[str]:
        yield f"## {self.names[cls]}"
        declared, keys = declaration(cls), _keys(cls)
        yield "\n\n".join(x.value for x in sections(docstring(declared)) if x.kind.value == "text")
        if base := next((each for each in lineage(cls)[1:] if each in self.names), None):
            yield f"It has the keys of {self.describe(base)}, and:"
            keys = {name: hint for name, hint in keys.items() if name not in _keys(base)}
        rows, arguments = [], described(cls, "parameters")
        for name, hint in keys.items():
            if _is_options(hint):  # whose options are stored beside the other keys
                options = (x.name for x in fields_of(hint).values() if x.option.stored)
                stored = codes(option for option in options if option not in keys)
                rows.append([stored, "", "The [options](commands.md) of these names."])
            else:
                rows.append(
                    [code(name), self.describe(hint), docstring(member(cls, name)) or arguments.get(name, "")]
                )
        yield table(("key", "type", "meaning"), rows)
