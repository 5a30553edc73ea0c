"""Importing a CF-World folder: every group of every discipline that it has, and the three diagnostics."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ....core.errors import InputError
from ..groups import (
    ATTRIBUTE_DECOUPLING,
    IMAGE_FOLDERS,
    RULE_DECOUPLING,
    WEIGHTS,
    Group,
    Irregularities,
    Item,
    JudgeQuestion,
    Prompt,
    derive_questions,
    file_name,
    level_named,
    pairing_question,
)
from ..suite import Contents
from .assemble import GROUP_FIELDS, PROMPT_FIELDS, assemble, denominalized
from .records import QUESTION_FIELDS, Record, read_question, read_records

_QUESTION_FIELDS: dict[str, list[str]] = QUESTION_FIELDS | {"source_id": [], "prompt_level": []}
_ITEM_FIELDS: dict[str, list[str]] = {
    name: [] for name in ("id", "rule_id", "category", "prompt", "ap", "A", "B")
}


def read_cf_world(folder: Path) -> Contents:
    prompt_files = _json_files(folder / "prompt")
    if not prompt_files:
        raise _not_a_release(folder)
    question_files = _json_files(folder / "eval_questions")
    reworded_files = _json_files(folder / "prompt_ablation" / "de-norm")
    stems = Counter(path.stem for path in prompt_files.values())
    groups: list[Group] = []
    reworded: list[Item] = []
    notes = Irregularities()
    for name, path in prompt_files.items():
        discipline = path.stem if stems[path.stem] == 1 else name
        asked = _take_question_file(name, question_files, list(prompt_files))
        own = list(_groups(path, asked, discipline, name, notes))
        if not own:
            notes.add("no groups in the file", f"prompt/{name}.json", "nothing to build")
        if name in reworded_files:
            reworded += _denominalized(reworded_files.pop(name), own, discipline, notes)
        groups += own
    for path in (*question_files.values(), *reworded_files.values()):
        where = path.relative_to(folder).as_posix()
        notes.add("file matches no prompt file, or a second one does", where, "not used")
    items = [
        *_decoupling(folder, RULE_DECOUPLING, notes),
        *_decoupling(folder, ATTRIBUTE_DECOUPLING, notes),
    ]
    authorship = "Lei et al. 2026; derived questions are dolab's"
    return Contents("cf-world", authorship, groups, items + reworded, notes)


def _json_files(folder: Path) -> dict[str, Path]:
    """By path below `folder`, less the extension. Hidden files are editors' and archivers' litter."""
    names = {path.relative_to(folder): path for path in folder.rglob("*") if path.suffix.lower() == ".json"}
    kept = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    return dict(sorted((name.with_suffix("").as_posix(), names[name]) for name in kept))


def _not_a_release(folder: Path) -> InputError:
    near = [
        path.parent
        for path in (folder.absolute().parent / "prompt", *folder.glob("*/prompt"))
        if path.is_dir()
    ]
    near = [path for path in near if _json_files(path / "prompt")]
    remedy = f"Give {near[0]}." if near else "Give the folder that holds prompt/, or one prompt file."
    return InputError(f"{folder} is not a CF-World folder: it has no prompt/*.json. {remedy}")


def _take_question_file(name: str, files: dict[str, Path], disciplines: Sequence[str]) -> Path | None:
    """`<name>_gemini.json`, else a file of that name with any other author's suffix or none."""
    longer = [other for other in disciplines if other.startswith(f"{name}_")]
    others = [
        file
        for file in files
        if f"{file}_".startswith(f"{name}_")
        and not any(f"{file}_".startswith(f"{other}_") for other in longer)
    ]
    return next((files.pop(file) for file in (f"{name}_gemini", *others) if file in files), None)


def _unique_ids(records: Sequence[Record], scope: str, notes: Irregularities) -> list[str]:
    """An id for each record that no other has."""
    taken = {record.text("id") for record in records}
    ids: dict[str, None] = {}
    for number, record in enumerate(records, 1):
        id = written = record.text("id")
        if not written or written in ids:
            id = f"{written}~{number}"
            while id in taken:
                id += "~"
            notes.add("missing or repeated id", f"{scope}/{id}", "numbered by its place")
        ids[id] = None
    return list(ids)


def _groups(
    path: Path, asked: Path | None, discipline: str, folder: str, notes: Irregularities
) -> Iterator[Group]:
    records = read_records(path, GROUP_FIELDS, PROMPT_FIELDS)
    if records and not any(record.text(name) for record in records for name in PROMPT_FIELDS):
        raise InputError(f"{path} has no {', '.join(PROMPT_FIELDS)}. Move it out of the prompt folder.")
    questions = _questions(asked, discipline, notes) if asked else {}
    uses = Counter(record.text("id") for record in records)
    for id in questions:
        if uses[id] != 1:
            kind = "questions for an id that no group has, or that several have"
            notes.add(kind, f"{discipline}/{id}", "not used")
    for id, record in zip(_unique_ids(records, discipline, notes), records, strict=True):
        if not record.text("category"):
            notes.add("no category", f"{discipline}/{id}", "kept")
        own = questions.get(id, {}) if uses[id] == 1 else {}
        yield assemble(record, discipline, id, folder, own, notes)


def _questions(
    path: Path, discipline: str, notes: Irregularities
) -> dict[str, dict[str, list[JudgeQuestion]]]:
    """By group id, then level."""
    questions: dict[str, dict[str, list[JudgeQuestion]]] = defaultdict(lambda: defaultdict(list))
    for record in read_records(path, _QUESTION_FIELDS, ["question"]):
        id, level = record.required("source_id"), level_named(record.text("prompt_level"))
        if level is None:
            raise InputError(f"{record.where}: prompt_level must be l1, l2 or l3. Correct it.")
        where = f"{discipline}/{id}"
        if not record.text("question"):
            notes.add("blank question", where, "not used", level)
            continue
        question = read_question(record)
        detail = f"{level}: {question.dimension}, weight {question.weight:g}"
        if question.dimension not in WEIGHTS:
            notes.add("question of another type", where, "kept with its own weight", detail)
        elif question.weight != WEIGHTS[question.dimension]:
            notes.add("question with another weight", where, "kept with that weight", detail)
        if not record.values.get("rubric"):
            notes.add("question without a rubric", where, "given a plain one", level)
        if question in questions[id][level]:
            notes.add("repeated question", where, "kept, so it counts twice", level)
        questions[id][level].append(question)
    return questions


def _denominalized(
    path: Path, groups: Sequence[Group], discipline: str, notes: Irregularities
) -> Iterator[Item]:
    waiting = {group.id: group for group in groups}
    records = read_records(path, _ITEM_FIELDS, ["prompt"])
    for id, record in zip(_unique_ids(records, f"de-norm/{discipline}", notes), records, strict=True):
        if id in waiting:
            yield denominalized(waiting.pop(id), record.text("prompt"), notes)
        else:
            notes.add("de-nominalized prompt without a group", f"{discipline}/{id}", "not used")
    for group in waiting.values():
        notes.add("no de-nominalized prompt", group.key, "not in that diagnostic")


def _decoupling(folder: Path, diagnostic: str, notes: Irregularities) -> Iterator[Item]:
    rules, images = diagnostic == RULE_DECOUPLING, IMAGE_FOLDERS[diagnostic]
    path = folder / "prompt_ablation" / ("rule_decouple.json" if rules else "attribute_decouple.json")
    if not path.is_file():
        notes.add("diagnostic is absent", path.relative_to(folder).as_posix(), "not built")
        return
    records = read_records(path, _ITEM_FIELDS, ["prompt"])
    action = "derived from each assessment point, or from the two things paired"
    notes.add("diagnostic has no questions", diagnostic, action, f"{len(records)} prompts")
    for id, record in zip(_unique_ids(records, diagnostic, notes), records, strict=True):
        if rules:
            point, group = record.text("ap"), record.text("rule_id") or id
            questions = derive_questions(point) if point else ()
        else:
            things = record.text("A"), record.text("B")
            point, group = " and ".join(things), id.removesuffix("_factual")
            questions = (pairing_question(*things),) if all(things) else ()
        prompt = Prompt(record.text("prompt"), f"{images}/{file_name(id)}", questions, point)
        item = Item(diagnostic, record.required("category"), id, prompt, group)
        if not prompt.judgeable:
            notes.add("no prompt, or nothing to ask", item.key, "kept, but cannot be judged")
        yield item
