"""Where a reply gives its answer: as the whole reply, or after its last mark. It serves every kind.

Every pattern takes linear time, and those that scan a whole reply open with a literal, which is quick.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from .thoughts import strip_reasoning
from .vocabulary import plain

T = TypeVar("T")

_ENCLOSED = (
    re.compile(r"<(?i:answer>((?:(?!<answer>).)*?)</answer>)", re.DOTALL),
    re.compile(r"<\|begin_of_box\|>((?:(?!<\|begin_of_box).)*?)<\|end_of_box\|>", re.DOTALL),
    re.compile(r"\\boxed ?\{((?:[^{}]|\{[^{}]*\})*+)\}"),
)
_JSON_START = re.compile(r"\n(?:```(?:json)?\s*)?(?=[{\[])")
_ANSWER = re.compile(r"[Aa](?i:nswer[*_ ]{0,3}(?::|is\b:?|(?P<title>\r?\n)))(?:[*_]{1,2}(?=\s))?\s*")
# What must stand before that word: the start of a sentence, or that of the reply's last clause.
_LEAD = re.compile(
    r"(?:(?P<sentence>^|[.!] |\b(?:so|therefore|thus|hence),? )|, )(?:[^\w\n]|_)*"
    r"(?:(?:the|my|final|correct|right|best|short) ){0,3}\Z",
    re.IGNORECASE | re.MULTILINE,
)
_LONGEST_LEAD = 40  # characters
_NEXT_TURN = re.compile(r"\n(?:Question|User):")  # a small model may go on to write it
_PARAGRAPH_END = re.compile(r"\n[^\S\n]*\n")
_TAKEN_BACK = re.compile(r"(?:^|[.!?,] )(?:or(?! gate)|wait|actually|correction)\b", re.MULTILINE)
_CLAUSE_END = re.compile(r"[.,;!?…]+(?:\s|$)|\n|—| [-–] ")
_BEFORE_STATED = re.compile(r": | = |\b(?:is|be|it s|mean) ")
_SHARE = re.compile(r"(?<![\d.])\d*+(?:[./]\d++%?|%)")
_LATEX_TEXT = re.compile(r"\\(?:text|math)[a-z]{0,2}\{([^{}]*)\}")


class Reading(NamedTuple, Generic[T]):
    """An answer that was found in a reply."""

    answer: T
    rest: str = ""
    """The `plain` text that follows it."""


class _Mark(NamedTuple):
    start: int
    known_at: int
    """Where a reader knows it for a mark. So of "Answer: \\boxed{4}", the box is the last."""
    text: str
    end: int
    tentative: bool = False
    """Whether it counts only at the end of the reply, as "If so, the answer is 4" may be working."""


def find_answer(
    reply: str,
    whole: Callable[[str], T | None],
    unmarked: Callable[[str], Reading[T] | None] = lambda text: None,
) -> Reading[T] | None:
    """The reply's answer, or None if it gives none or several. An earlier mark never stands in for the last.

    Args:
        reply: The text that the model wrote.
        whole: Gives the answer that a text is, if it is one whole answer and nothing else.
        unmarked: Finds an answer amid other text, in a form that is particular to its kind.
    """
    text = strip_reasoning(reply)
    if (answer := whole(_NEXT_TURN.split(text, 1)[0])) is not None:
        return Reading(answer)
    if (mark := _last_mark(text)) is None:
        found = unmarked(text)
    elif (found := _read_mark(text, mark, whole, unmarked)) and not (mark.tentative and found.rest):
        if any(other != found.answer for other in _neighbours(text[: mark.start], found, whole, unmarked)):
            return None
    elif (found := unmarked(text)) and found.rest:  # after a mark that is no answer, it must end the reply
        return None
    if not found or _TAKEN_BACK.search(found.rest):
        return None
    return found if all(whole(each) in (None, found.answer) for each in _stated(found.rest)) else None


def marked_answer(reply: str) -> str | None:
    r"""The text that a reply marks as its answer. The last mark counts, and thoughts are left out.

    The marks are `Answer: ...` and "The answer is ..." up to the next blank line, `<answer>...</answer>`,
    `\boxed{...}`, and JSON that ends the reply or has the key "answer".

    Args:
        reply: The text that the model wrote.

    Returns:
        The marked text, or None if there is none. For JSON it is the value of the key "answer", or the whole
        value if it has no such key: a string as it is, and anything else as JSON.
    """
    mark = _last_mark(strip_reasoning(reply))
    return _LATEX_TEXT.sub(r"\1", mark.text) or None if mark else None


def _read_mark(
    text: str, mark: _Mark, whole: Callable[[str], T | None], unmarked: Callable[[str], Reading[T] | None]
) -> Reading[T] | None:
    after = text[mark.end :]
    first_line, _, others = mark.text.partition("\n")
    for candidate, rest in ((mark.text, after), (first_line, f"{others}\n{after}")):
        if (answer := whole(candidate)) is not None:
            # A kind's own form knows which words after it take an answer back.
            revised = plain(rest) and unmarked(candidate) and not unmarked(f"{candidate}\n\n{rest}")
            return None if revised else Reading(answer, plain(rest))
    return unmarked(f"{mark.text}\n{after}") if mark.text else None


def _neighbours(
    before: str,
    found: Reading[T],
    whole: Callable[[str], T | None],
    unmarked: Callable[[str], Reading[T] | None],
) -> Iterator[T]:
    """The answers that a marked one is listed with: a mark just before it on its line, and what follows."""
    line = before.rpartition("\n")[2].rstrip(" ,/|$").removesuffix("or")
    previous = _last_mark(line)
    if previous and not plain(line[previous.end :]) and (answer := whole(previous.text)) is not None:
        yield answer
    if later := unmarked(found.rest):
        yield later.answer


def _stated(text: str) -> set[str]:
    """What may be given as an answer in plain prose: a clause, what it says that something is, or a share.

    A name that is only mentioned is none of these, so an explanation may follow an answer.
    """
    clauses = filter(None, _CLAUSE_END.split(text))
    return {*(_BEFORE_STATED.split(clause)[-1] for clause in clauses), *_SHARE.findall(text)}


def _last_mark(text: str) -> _Mark | None:
    marks = [*_enclosed(text), *_announced(text), *_json(text)]
    return max(marks, key=lambda mark: mark.known_at, default=None)


def _enclosed(text: str) -> Iterator[_Mark]:
    for pattern in _ENCLOSED:
        for match in list(pattern.finditer(text))[-1:]:
            yield _Mark(match.start(), match.end(), _unwrapped(match[1]), match.end())


def _announced(text: str) -> Iterator[_Mark]:
    for match in reversed(list(_ANSWER.finditer(text))):
        lead = _LEAD.search(text, max(0, match.start() - _LONGEST_LEAD), match.start())
        if lead or not match["title"]:
            said = _PARAGRAPH_END.split(text[match.end() :], 1)[0]
            end = match.end() + len(said)
            tentative = not lead or lead["sentence"] is None
            yield _Mark(
                (lead or match).start(), match.end(), _unwrapped(said) if lead else "", end, tentative
            )
            return


def _json(text: str) -> Iterator[_Mark]:
    for opening in list(_JSON_START.finditer("\n" + text))[-1:]:
        is_listed = text[: opening.start()].endswith("}\n")
        if not is_listed and (decoded := _decode(text, opening.end() - 1)):
            value, end = decoded
            if "answer" in value or not plain(text[end:]):
                yield _Mark(opening.start(), end, _answer_in(value), end)


def _decode(text: str, start: int) -> tuple[Any, int] | None:
    try:
        return json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        return None


def _unwrapped(text: str) -> str:
    """The marked text or, if that is a JSON object, its answer."""
    text = text.strip()
    decoded = _decode(text, 0) if text.startswith("{") else None
    return _answer_in(decoded[0]) if decoded and not plain(text[decoded[1] :]) else text


def _answer_in(value: Any) -> str:
    answer = value.get("answer", value) if isinstance(value, dict) else value
    if answer is None:
        return ""
    return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
