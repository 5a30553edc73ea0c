"""From what the user calls a model to a back end."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ...core.errors import InputError, unknown
from .messages import Backend
from .options import ModelOptions
from .python_model import OwnBackend, PythonModel

_FORMS = {
    "hf": "hf:ID_OR_FOLDER",
    "openai": "openai:NAME",
    "python": "python:FILE.py:OBJECT",
    "human": "human",
    "baseline": "baseline:NAME",
}


def split_kind(given: str, role: str, forms: Mapping[str, str]) -> tuple[str, str]:
    """The two parts of KIND:NAME. `forms` says how each kind is written."""
    kind, colon, name = given.strip().partition(":")
    if not colon:
        raise InputError(f"The {role} {given!r} has no kind. Write one of: {', '.join(forms.values())}.")
    if kind not in forms:
        raise unknown(f"kind of {role}", kind, forms)
    if not name:
        raise InputError(f"The {role} {given!r} has no name. Write {forms[kind]}.")
    return kind, name


def baseline_of(model: object) -> str | None:
    """What follows "baseline:", if that is the model. A baseline is given questions, and is no back end."""
    is_one = isinstance(model, str) and model.strip().startswith("baseline:")
    return str(model).strip().removeprefix("baseline:") if is_one else None


def is_person(model: object) -> bool:
    if isinstance(model, Backend) and not isinstance(model, type):
        model = model.identity().get("model")
    return isinstance(model, str) and model.strip() == "human"


@contextmanager
def opened_model(model: object, options: ModelOptions | None, name: str | None = None) -> Iterator[Backend]:
    """`load_model` for a `with` block. A back end that the user made is left open."""
    backend = load_model(model, options, name)
    try:
        yield backend
    finally:
        if backend is not model:
            backend.close()


def load_model(model: object, options: ModelOptions | None = None, name: str | None = None) -> Backend:
    """The back end for an `hf:`, `openai:` or `python:` name, "human", a callable, or a back end.

    Weights are loaded at the first request that needs them. `name` is the user's label for the model.
    """
    options = options or ModelOptions()
    if isinstance(model, Backend) and not isinstance(model, type):
        is_ours = type(model).__module__.startswith(f"{__package__}.")
        return model if is_ours else OwnBackend(model, options.revision)
    if not isinstance(model, str):
        return PythonModel(model, options.revision)
    if not model.strip().isprintable():
        raise InputError(f"The model {model!r} holds a character that is not text. Type its name again.")
    if model.strip() == "human":
        from .human.model import HumanModel

        return HumanModel(name)
    if ":" not in model and "/" in model:
        raise InputError(f"The model {model!r} has no kind. Did you mean hf:{model}?")
    kind, rest = split_kind(model, "model", _FORMS)
    if kind == "hf":
        from .hf.model import HFModel

        return HFModel(rest, options)
    if kind == "openai":
        from .openai.model import OpenAIModel

        return OpenAIModel(rest, options)
    if kind == "python":
        return PythonModel(rest, options.revision)
    if kind == "human":
        raise InputError("Write human alone, and tell raters apart with `name`.")
    raise InputError(
        f"{model} reads no messages, so it cannot be used here. Give an hf:, openai: or python: model."
    )
