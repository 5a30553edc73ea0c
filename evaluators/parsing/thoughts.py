"""Separating what a reasoning model thought from what it answered."""

import re

_PLAIN_TAGS = ("thinking", "thought", "thoughts", "reasoning", "analysis", "scratchpad", "reflection")
THOUGHT_MARKERS = (
    ("<think>", "</think>"),  # Qwen, DeepSeek, GLM, InternVL, EXAONE and most others
    ("<|channel>thought", "<channel|>"),  # Gemma 4
    ("<unused94>thought", "<unused95>"),  # MedGemma
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),  # gpt-oss
    ("[THINK]", "[/THINK]"),  # Magistral, Ministral
    ("◁think▷", "◁/think▷"),  # Kimi-VL
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),  # Kimi K3
    ("<seed:think>", "</seed:think>"),  # Seed-OSS
    ("<mm:think>", "</mm:think>"),  # MiniMax
    ("<|START_THINKING|>", "<|END_THINKING|>"),  # Command A
    ("<|inner_prefix|>", "<|inner_suffix|>"),  # Apertus
    ("<|begin_of_thought|>", "<|end_of_thought|>"),  # OpenThinker
    *((f"<{tag}>", f"</{tag}>") for tag in _PLAIN_TAGS),  # written by models that a prompt asks to
)
"""What opens and what closes a thought, in the chat templates of open models."""

_OPEN, _CLOSE = ("|".join(map(re.escape, markers)) for markers in zip(*THOUGHT_MARKERS, strict=True))
_FIRST = re.escape("".join(sorted({marker[0] for pair in THOUGHT_MARKERS for marker in pair})))
# Looking ahead for a first character spares the rest of a reply from trying every marker.
_MARKER = re.compile(f"(?=[{_FIRST}])(?i:(?P<open>{_OPEN})|(?P<close>{_CLOSE}))")


def split_thought(reply: str) -> tuple[str, str]:
    """Separate a model's thought from its answer.

    A thought that is never closed runs to the end of the reply, or to an `<answer>` tag. A closing marker
    with no opening one ends a thought that the chat template opened.

    Args:
        reply: The text that the model wrote.

    Returns:
        The thought and the answer, without the markers. Either may be empty.
    """
    thought: list[str] = []
    answer: list[str] = []
    start, thinking = 0, False
    for marker in _MARKER.finditer(reply):
        (thought if thinking else answer).append(reply[start : marker.start()])
        if marker["close"] and not thinking:
            thought += answer
            answer.clear()
        start, thinking = marker.end(), bool(marker["open"])
    rest = reply[start:]
    if thinking:
        unclosed, tag, tagged = rest.rpartition("<answer>")
        ends_in_answer = tag and not tagged.partition("</answer>")[2].strip()
        thought.append(unclosed if ends_in_answer else rest)
        rest = tag + tagged if ends_in_answer else ""
    return _joined(thought), _joined([*answer, rest])


def strip_reasoning(reply: str) -> str:
    """The reply without its thought: the second result of `split_thought`."""
    return split_thought(reply)[1]


def open_thought(prompt: str) -> str:
    """The marker with which a rendered chat template opens a thought at its very end, or "".

    Put it before the generated text, so that a thought that is cut short is not taken for an answer.
    """
    end = prompt.rstrip()
    return next((opening for opening, _ in THOUGHT_MARKERS if end.endswith(opening)), "")


def closes_thought(reply: str) -> bool:
    return any(marker["close"] for marker in _MARKER.finditer(reply))


def starts_in_thought(reply: str) -> bool:
    """Whether the reply closes a thought that it did not open."""
    first = _MARKER.search(reply)
    return bool(first and first["close"])


def _joined(parts: list[str]) -> str:
    return "\n".join(part.strip() for part in parts if part.strip())
