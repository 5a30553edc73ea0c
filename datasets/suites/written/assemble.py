"""Making a group from a record of written prompts, and noting what is irregular in it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ....core.tables import folded
from ..groups import (
    ASSESSMENT_POINT,
    DENOMINALIZATION,
    LEVELS,
    Group,
    Irregularities,
    Irregularity,
    Item,
    JudgeQuestion,
    Prompt,
    derive_questions,
    file_name,
)
from .records import Record

GROUP_FIELDS: dict[str, list[str]] = {"id": ["group", "group id"], "category": ["principle"]}
for _n in "123":
    GROUP_FIELDS[f"prompt_l{_n}"] = [f"l{_n}", f"level {_n}", f"l{_n} prompt", f"prompt level {_n}"]
    GROUP_FIELDS[f"prompt_l{_n}"] += [f"level {_n} prompt", f"prompt {_n}"]
    GROUP_FIELDS[f"ap_l{_n}"] = [f"ap {_n}", f"l{_n} ap", f"assessment point l{_n}", f"assessment point {_n}"]
    GROUP_FIELDS[f"ap_l{_n}"] += [f"l{_n} assessment point", f"assessment l{_n}", f"point l{_n}"]
PROMPT_FIELDS = ("prompt_l1", "prompt_l2", "prompt_l3")


def assemble(
    record: Record,
    discipline: str,
    id: str,
    folder: str,
    asked: Mapping[str, Sequence[JudgeQuestion]],
    notes: Irregularities,
) -> Group:
    """A group whose images are in `folder`. What is not `asked` is derived, and anything odd is noted."""

    def report(kind: str, action: str, detail: str = "") -> None:
        notes.add(kind, f"{discipline}/{id}", action, detail)

    texts = [record.text(name) for name in PROMPT_FIELDS]
    first, second, third = (_point(record, level) for level in LEVELS)
    given = {level: tuple(asked.get(level, ())) for level in LEVELS}
    if third and not second:
        report("no ap_l2", "L3's assessment point is used", third)
    elif third and third != second:
        report("ap_l3 differs from ap_l2", "L3 is judged as L2 is", f"{second} | {third}")
    if given["L3"] and not given["L2"]:
        report("questions for L3 but not L2", "both are judged with them")
    elif given["L3"] and given["L3"] != given["L2"]:
        report("L3's questions differ from L2's", "L3 is judged with L2's")

    def completed(levels: str, questions: tuple[JudgeQuestion, ...], point: str) -> tuple[JudgeQuestion, ...]:
        if not questions and point:
            report("no questions", "derived from the assessment point", levels)
            return derive_questions(point)
        if not questions:
            report("no questions and no assessment point", "kept, but cannot be judged", levels)
        elif all(question.dimension != ASSESSMENT_POINT for question in questions):
            if point:
                report("no Assessment Point question", "that one is derived", levels)
                return questions + tuple(
                    q for q in derive_questions(point) if q.dimension == ASSESSMENT_POINT
                )
            report("nothing asks about the outcome", "judged with the questions that it has", levels)
        return questions

    ordinary = completed("L1", given["L1"], first), first
    altered = completed("L2 and L3", given["L2"] or given["L3"], second or third), second or third
    if missing := [level for level, text in zip(LEVELS, texts, strict=True) if not text]:
        report("no prompt", "kept, but cannot be judged", ", ".join(missing))
    elif len(set(texts)) < len(texts):
        report("two levels have the same prompt", "kept")
    prompts = {
        level: Prompt(text, f"{folder}/{file_name(id)}_{level.lower()}", *judging)
        for level, text, judging in zip(LEVELS, texts, (ordinary, altered, altered), strict=True)
    }
    return Group(discipline, id, record.text("category"), prompts)


def _point(record: Record, level: str) -> str:
    text = record.text(f"ap_{level.lower()}")
    return "" if folded(text) in ("", "na", "nan", "null", "none", "tbd", "todo") else text


def denominalized(group: Group, text: str, notes: Irregularities) -> Item:
    """The group's L2 in other words, judged with L2's questions."""
    second = group.prompts["L2"]
    if text == second.text:
        notes.add("de-nominalized prompt is the same as L2", group.key, "kept")
    prompt = Prompt(text, f"de-norm/{second.image.removesuffix('_l2')}", second.questions, second.point)
    return Item(DENOMINALIZATION, group.discipline, group.key, prompt, group.key)


def repeats(groups: Iterable[Group]) -> Iterator[Irregularity]:
    """Each group whose prompts an earlier one has, wholly or at L2 and L3."""
    seen: dict[tuple[str, ...], str] = {}
    for group in groups:
        texts = tuple(" ".join(prompt.text.casefold().split()) for prompt in group.prompts.values())
        if not all(texts):
            continue
        if texts in seen:
            yield Irregularity("repeated group", group.key, "kept, so it counts twice", f"as {seen[texts]}")
        elif texts[1:] in seen:
            yield Irregularity("repeated L2 and L3", group.key, "kept", f"as {seen[texts[1:]]}")
        seen.setdefault(texts, group.key)
        seen.setdefault(texts[1:], group.key)
