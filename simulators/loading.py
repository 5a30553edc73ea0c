"""Finding a scene by name, by its file or through the `dolab.scenes` entry point, and describing it."""

import inspect
import os
import re
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ..core.errors import DolabError, InputError, unknown
from ..core.user_code import blaming, error_text, run_file
from ..scm import SCM, stream
from ..scm.model import scaled_like
from .laws import Law
from .parameters import Parameters
from .scene import Scene
from .words import Words

SceneSource = str | os.PathLike[str] | type[Scene] | Scene

BUILT_IN = ("pendulum", "flow", "circuit", "rewired", "ramp", "mirrors", "gates", "pucks", "switches")
ENTRY_POINT = "dolab.scenes"
SET_UPS = 8  # texts from `set_up` that are searched for a hidden variable's name
_HOOKS = ("model", "words", "build", "stage", "admits", "laws", "set_up", "draw_puzzle", "describe", "nudged")


def _installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=ENTRY_POINT) if point.name not in BUILT_IN}


def scene_names() -> list[str]:
    """The built-in scenes, then those of other installed packages."""
    return [*BUILT_IN, *sorted(_installed())]


def load_scene(source: SceneSource, parameters: Mapping[str, Any] | None = None) -> Scene:
    """Make a scene.

    Args:
        source: A scene's name, the path of its .py file, its class, or an instance to copy.
        parameters: Values for its parameters by name, as `dolab.scenes` lists them.

    Raises:
        InputError: If the scene is unknown, incomplete or raises, or a parameter is not allowed.
    """
    scene = instantiate(source, parameters)
    with users_errors(scene):
        scene.words().check(scene.scm.variables)
        for _, message in hidden_in_words(scene):
            raise InputError(message)
    return scene


def instantiate(
    source: SceneSource, parameters: Mapping[str, Any] | None = None, *, fitted: SCM | None = None
) -> Scene:
    """A new scene whose words are not yet checked. Another instance's `fitted` model spares it the fit."""
    if isinstance(source, Scene):
        parameters = {**source.parameters.model_dump(), **(parameters or {})}
        source = type(source)
    found = source if isinstance(source, type) else _find(os.fspath(source))
    title = f"The scene {found.__name__}"
    if not issubclass(found, Scene):
        raise InputError(f"{title} must be a subclass of dolab.Scene.")
    if missing := sorted(found.__abstractmethods__):
        raise InputError(f"{title} still needs these methods: {', '.join(missing)}.")
    if Parameters not in getattr(found.Parameters, "__mro__", ()):
        raise InputError(f"{title} must declare its parameters as `class Parameters(dolab.Parameters)`.")
    _check_signatures(found)
    with users_errors(found):
        scene = found(parameters)
        if fitted is not None:
            scene.scm = scaled_like(scene.model(), fitted)
        scene.check_declarations()
        if not any(variable.target for variable in scene.scm):
            raise InputError(f"{title} has no variable that can be a target.")
        if not isinstance(scene.words(), Words):
            raise InputError(f"{title} must return Words(setting, {{name: phrase, ...}}) from `words()`.")
        laws = scene.laws()
        if not isinstance(laws, Sequence) or not all(isinstance(x, Law) for x in laws):
            raise InputError(f"{title} must return a list of Law from `laws()`.")
    return scene


def hidden_in_words(scene: Scene) -> Iterator[tuple[str, str]]:
    """(variable, message) for each hidden variable that the scene's words name."""
    hidden = [variable.name for variable in scene.scm if variable.hidden]
    texts = list(_texts(scene)) if hidden else []
    for name in hidden:
        # A visible variable's name may contain a hidden one's, as "wind sock" does "wind".
        longer = [other for other in scene.scm.names if other not in hidden and _pattern(name).search(other)]
        for place, text in texts:
            for other in longer:
                text = _pattern(other).sub(" ", text)
            if _pattern(name).search(text):
                remedy = "Reword that, or rename the variable."
                yield name, f"The hidden variable {name!r} is named in {place}, which prompts use. {remedy}"
                break


def _pattern(name: str) -> re.Pattern[str]:
    words = r"[\s_-]+".join(map(re.escape, re.split(r"[\s_-]+", name.strip())))
    return re.compile(rf"(?<!\w){words}s?(?!\w)", re.IGNORECASE)


def _texts(scene: Scene) -> Iterator[tuple[str, str]]:
    words = scene.words()
    yield from (("the words' setting", words.setting), ("the words' `laws`", words.laws))
    yield from (("the words' `evidence`", words.evidence), ("the words' `input`", words.input))
    for variable in scene.scm:
        if not variable.hidden:
            phrases = list(words.phrases.get(variable.name, {}).values())
            own = (words.variables.get(variable.name, ""), *variable.labels, variable.unit, *phrases)
            yield f"the words for {variable.name!r}", ". ".join(own)
    for law in scene.laws():
        phrases = [phrase for by_label in law.phrases.values() for phrase in by_label.values()]
        yield f"the altered law {law.name!r}", ". ".join((law.statement, law.ordinary, *phrases))
    if type(scene).set_up is not Scene.set_up:
        rng = stream("hidden")
        for _ in range(SET_UPS):
            sample = scene.scm.sample(rng)
            sample.noise.update(scene.draw_appearance(rng))
            yield "the text from `set_up`", scene.set_up(sample)


def _check_signatures(scene: type[Scene]) -> None:
    """Each of our methods that a scene overrides must take the arguments that ours does."""
    base = next(each for each in scene.__mro__ if each.__module__.rpartition(".")[0] == __package__)
    for name in (name for name in _HOOKS if hasattr(base, name)):
        method = inspect.getattr_static(scene, name)
        wanted = inspect.signature(getattr(base, name)).parameters
        if not callable(getattr(scene, name)):
            raise InputError(f"In the scene {scene.__name__}, `{name}()` must be a method.")
        try:
            if inspect.isfunction(method):
                inspect.signature(method).bind(*wanted)
        except TypeError:
            where = f"{method.__code__.co_filename}, line {method.__code__.co_firstlineno}"
            raise InputError(f"{where}: `{name}` must take ({', '.join(wanted)}).") from None


def _find(source: str) -> type[Scene]:
    if source in BUILT_IN:
        return _only_scene(import_module(f".scenes.{source}", __package__))
    if source.lower().endswith(".py"):
        path = Path(source).expanduser()
        if not path.is_file():
            raise InputError(
                f"The scene file {path} does not exist. `dolab new-scene` writes one to start from."
            )
        return _only_scene(run_file(path))
    installed = _installed()
    if source not in installed:
        raise InputError(f"{unknown('scene', source, scene_names())} Or give the path of a scene's .py file.")
    try:
        found = installed[source].load()
    except Exception as error:
        raise InputError(f"The installed scene {source!r} cannot be loaded: {error_text(error)}") from error
    if isinstance(found, ModuleType):
        return _only_scene(found)
    if not (isinstance(found, type) and issubclass(found, Scene)):
        raise InputError(
            f"The entry point {installed[source].value} is not a Scene class or a scene's module."
        )
    return found


def _only_scene(module: ModuleType) -> type[Scene]:
    defined = [
        value
        for value in dict.fromkeys(value for value in vars(module).values() if isinstance(value, type))
        if issubclass(value, Scene) and value.__module__ == module.__name__
    ]
    leaves = [scene for scene in defined if not any(scene in other.__mro__[1:] for other in defined)]
    leaves = [scene for scene in leaves if not scene.__name__.startswith("_")] or leaves
    if len(leaves) != 1:
        names = ", ".join(scene.__name__ for scene in leaves) or "none"
        raise InputError(
            f"{module.__file__} must define exactly one subclass of dolab.Scene. It has: {names}."
        )
    return leaves[0]


def scene_file(scene: Scene | type[Scene]) -> str | None:
    """The file that defines a scene, if it has one."""
    found = scene if isinstance(scene, type) else type(scene)
    try:
        return inspect.getfile(found)
    except (TypeError, OSError):
        return None


def is_built_in(scene: type[Scene]) -> bool:
    return scene.__module__.startswith(f"{__package__}.scenes.")


@contextmanager
def users_errors(scene: Scene | type[Scene]) -> Iterator[None]:
    """Turn an error that passes through a user's scene into one message that points at their line."""
    found = scene if isinstance(scene, type) else type(scene)
    file = scene_file(found)
    if file is None or is_built_in(found):
        yield
        return
    try:
        with blaming(Path(file)):
            yield
    except (TypeError, ValueError, AttributeError) as error:
        if not (code := _returned_badly(error, file)):
            raise
        raise InputError(
            f"{file}, line {code.co_firstlineno}: `{code.co_name}` does not take or return what it "
            f"should: {error_text(error)}"
        ) from error


def _returned_badly(error: BaseException, file: str) -> CodeType | None:
    """The user's mechanism or `stage`, if the error came from calling it or from using its result."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        caller = frame.f_locals.get("self")
        called = getattr(caller, "stage" if frame.f_code is Scene.observe.__code__ else "mechanism", None)
        code = getattr(called, "__code__", None)
        if isinstance(code, CodeType) and code.co_filename == file:
            return code
    return None


def scenes(sources: Sequence[SceneSource] = ()) -> list[dict[str, Any]]:
    """Descriptions of these scenes, or of every installed one, ready for JSON.

    `sources` are as for `load_scene`, and one that cannot be loaded raises InputError.
    An installed scene that cannot be loaded has only its `name` and an `error`, and does not hide the rest.
    """
    if sources:
        return [_describe(load_scene(source)) for source in sources]
    found = []
    for name in scene_names():
        try:
            found.append(_describe(load_scene(name)))
        except DolabError as error:
            found.append({"name": name, "error": str(error)})
    return found


def _describe(scene: Scene) -> dict[str, Any]:
    about = type(scene).__doc__ or getattr(sys.modules.get(type(scene).__module__), "__doc__", None) or ""
    defaults = scene.parameters.model_dump(mode="json")
    return {
        "name": scene.name,
        "version": scene.version,
        "about": about.strip().split("\n")[0],
        "variables": [variable.to_json() for variable in scene.scm],
        "edges": [list(edge) for edge in scene.scm.edges] if scene.fixed_graph else None,
        "tasks": None if scene.tasks is None else list(scene.tasks),
        "laws": [law.name for law in scene.laws()],
        "parameters": [
            {
                "name": name,
                "default": defaults[name],
                "allowed": scene.Parameters.allowed(name),
                "about": field.description or "",
            }
            for name, field in scene.Parameters.model_fields.items()
        ],
    }
