"""Keeping hidden variables out of everything that a prompt is made from."""

import re
from collections.abc import Iterator

from ..scm import stream
from .scene import Scene

SET_UPS = 8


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
