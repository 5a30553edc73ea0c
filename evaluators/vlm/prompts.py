"""From a structured question to text and pictures, through sandboxed Jinja templates."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ...core.errors import InputError, unknown
from ...core.files import StrPath, atomic, output_file
from ...core.options import listed
from ...core.text import read_text
from ...scm.graph import Edge
from ..backends.messages import Picture
from ..tasks.loading import BUILT_IN, load_task
from ..tasks.question import MARK, Question
from ..tasks.records import FileFacts
from ..tasks.task import Task
from .options import PromptOptions

SHARED = ("intro", "images", "answer", "reason")
"""The templates that every task uses. Each task has one more, for its question."""
SUFFIXES = (".jinja", ".jinja2", ".j2")
REMEMBERED = 512  # renderings; a fixed scene asks the same few things of every row
_MARK = re.compile(MARK.format("(.+?)") + "\n?")
_pieces = lru_cache(REMEMBERED)(_MARK.split)


def load_templates(overrides: StrPath | None = None, tasks: Iterable[Task] = ()) -> dict[str, str]:
    """Each template's source by name: ours and the tasks', replaced by those in the user's folder or file."""
    ours = resources.files(__package__) / "templates"
    sources = {name: (ours / f"{name}.jinja").read_text("utf-8") for name in SHARED}
    for task in (*BUILT_IN.values(), *tasks):
        if sources.setdefault(_template_name(task), task.template) != task.template:
            raise InputError(
                f"The task {task.name!r} has its own text for the template {_template_name(task)!r}, which "
                "exists already. Give the task another template_name."
            )
    if overrides is None:
        return sources
    place = Path(overrides).expanduser()
    if not place.exists():
        raise InputError(f"{place} does not exist. Give a folder of templates, such as target.jinja.")
    found: dict[str, Path] = {}
    for path in sorted(place.iterdir()) if place.is_dir() else [place]:
        stem = path.name.lower().partition(".")[0]
        name = next((known for known in sources if known.lower() == stem), stem)
        if name in sources and path.suffix.lower() in (*SUFFIXES, ".txt"):
            if found.setdefault(name, path) != path:
                raise InputError(f"{found[name]} and {path} are both the {name} template. Keep one.")
        elif name and (path == place or path.suffix.lower() in SUFFIXES):
            raise unknown("template", path.name, [f"{known}.jinja" for known in sources])
    if not found:
        raise InputError(f"{place} holds no template. Name each one of: {', '.join(sources)}, with .jinja.")
    # Unseen spaces after a tag would add blank lines to the prompt.
    return sources | {name: re.sub(r"[ \t]+(?=\n)", "", read_text(path)) for name, path in found.items()}


def write_templates(out: StrPath, *, tasks: Iterable[str | Task] = (), force: bool = False) -> list[Path]:
    """Write out the prompt templates, to be edited and given to `evaluate` as `templates`.

    Args:
        out: The folder to write in.
        tasks: Your own tasks, whose templates are written beside the built-in ones.
        force: Replace files that exist.

    Returns:
        The files.

    Raises:
        InputError: If a task cannot be loaded, or a file exists without `force`. Nothing is written.
    """
    sources = load_templates(None, map(load_task, listed(tasks)))
    files = {output_file(Path(out, f"{name}.jinja"), force=force): text for name, text in sources.items()}
    for path, text in files.items():
        with atomic(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
    return list(files)


def own_templates(sources: Mapping[str, str], tasks: Iterable[Task] = ()) -> dict[str, str]:
    """Those of the templates that a user has changed."""
    ours = load_templates(None, tasks)
    return {name: source for name, source in sources.items() if source != ours.get(name)}


def _template_name(task: Task) -> str:
    return task.template_name or task.name


class Wording(NamedTuple):
    """A question's text in pieces. Only `body` may hold the marks of pictures."""

    intro: str
    """Said once, at the start of the conversation."""
    body: str
    direct: str
    """The ending that asks for the answer at once."""
    reason: str
    """With chain of thought, the ending that asks for reasoning."""
    conclude: str
    """With chain of thought, the turn that then asks for the answer."""


@lru_cache(maxsize=64)
def _compiled(source: str) -> jinja2.Template:
    """Compiling takes longer than opening a file does, and a run may open many."""
    sandbox = ImmutableSandboxedEnvironment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return sandbox.from_string(source)


class Prompter:
    """Words the questions of one file. A template is given only what the `Question` holds."""

    def __init__(self, facts: FileFacts, sources: Mapping[str, str], options: PromptOptions) -> None:
        self._facts, self._options = facts, options
        self._wordings: dict[object, Wording] = {}
        self._intro = lru_cache(REMEMBERED)(lambda *about: self._render("intro", self._shared(*about)))
        self._variables = {
            each.name: {
                "name": each.name,
                "labels": each.labels,
                "unit": each.unit,
                "description": facts.words.describe(each),
            }
            for each in facts.variables
        }
        self._templates = {}
        for name, source in sources.items():
            try:
                self._templates[name] = _compiled(source)
            except jinja2.TemplateSyntaxError as error:
                raise InputError(
                    f"The {name} template, line {error.lineno}: {error.message} Correct it there."
                ) from None

    def word(self, task: Task, question: Question) -> Wording:
        """The text of one question."""
        kind = question.kind
        instruction = kind.json_instruction if self._options.scoring == "structured" else kind.instruction
        own = kind.template_variables() | {"instruction": instruction, "supposition": question.supposition}
        if change := question.intervention:
            own |= {"target": change.variable.name, "value": change.text}
        own |= question.context
        if not self._facts.fixed_graph:  # such rows seldom repeat
            return self._word(task, question, own)
        key = (task, question.laws, repr(own))
        if key not in self._wordings:
            if len(self._wordings) >= REMEMBERED:
                self._wordings.clear()
            self._wordings[key] = self._word(task, question, own)
        return self._wordings[key]

    def _shared(
        self, task: Task, laws: str, edges: tuple[Edge, ...] | None, confounded: object
    ) -> dict[str, Any]:
        """The variables that every template gets."""
        return {
            "task": task.name,
            "goal": task.goal,
            "protocol": self._options.protocol,
            "state": self._options.state,
            "images": self._options.images,
            "episodic": not self._facts.fixed_graph,
            "setting": self._facts.words.setting,
            "laws": laws,
            "edges": edges,
            "confounded": confounded,
            "variables": list(self._variables.values()) if self._facts.fixed_graph else [],
        }

    def _word(self, task: Task, question: Question, own: Mapping[str, Any]) -> Wording:
        caption = self._facts.words.evidence
        about = task, question.laws, question.edges, question.confounded
        context = self._shared(*about) | {
            "variables": [self._variables[each.name] for each in question.variables],
            "before": MARK.format("before") if question.before else None,
            "after": MARK.format("after") if question.after else None,
            "evidence": [
                {
                    "name": name,
                    "caption": caption.replace("{name}", name),
                    "image": MARK.format(f"evidence: {name}"),
                }
                for name, _ in question.evidence
            ],
            **own,
        }
        return Wording(
            self._intro(*about),
            f"{self._render('images', context)}\n{self._render(_template_name(task), context)}",
            self._render("answer", context | {"concluding": False}),
            self._render("reason", context) if self._options.cot else "",
            self._render("answer", context | {"concluding": True}) if self._options.cot else "",
        )

    def _render(self, name: str, context: Mapping[str, Any]) -> str:
        try:
            return self._templates[name].render(context).strip()
        except Exception as error:  # a template's expressions can raise anything
            raise InputError(
                f"The {name} template fails in the {context['task']} task: {error}. "
                f"It can use: {', '.join(context)}."
            ) from None


def placed_pictures(text: str) -> list[str]:
    """The names of the pictures that a text places, in order."""
    return _MARK.findall(text)


def without_pictures(text: str, question: Question) -> str:
    """A message's text. It includes the states, if they are given as text."""
    return "".join(part for part in with_pictures(text, question) if isinstance(part, str))


def with_pictures(text: str, question: Question) -> tuple[str | Picture, ...]:
    """The parts of a message: the text, with the question's pictures or their texts at the marks."""
    shown = question.shown
    if isinstance(question.before, str):
        return (_MARK.sub(lambda mark: f"{shown[mark[1]]}\n\n", text),)
    parts = (shown[piece] if place % 2 else piece for place, piece in enumerate(_pieces(text)))
    return tuple(filter(None, parts))
