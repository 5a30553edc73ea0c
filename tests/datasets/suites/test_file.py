"""The suite format, and suites built from a user's prompt file."""

import csv
import io
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import openpyxl
import pytest

import dolab
from dolab import InputError
from dolab.datasets.suites.describe import suite_info
from dolab.datasets.suites.groups import Group, Prompt
from dolab.datasets.suites.sheet import suite_sheet
from dolab.datasets.suites.suite import Contents, write_suite

RELEASED = Path(__file__).parents[2] / "released/suite-1-simulated.h5"
CANDLE = {
    "id": "1",
    "discipline": "heat",
    "prompt_l1": "A café candle, just blown out.",
    "prompt_l2": 'If hot air sank, draw a candle; its smoke "pours" down.',
    "prompt_l3": "If hot air sank, draw a candle.",
    "ap_l1": "Smoke rises.",
    "ap_l2": "Smoke sinks.",
}
POST = {
    "id": "1",
    "discipline": "optics",
    "prompt_l1": "A post, lit from the left.",
    "prompt_l2": "If shadows fell toward the light, draw a post lit from the left. Its shadow lies left.",
    "prompt_l3": "If shadows fell toward the light, draw a post lit from the left.",
    "ap_l1": "The shadow lies right of the post.",
    "ap_l2": "The shadow lies left of the post.",
}
ROWS = [CANDLE, POST]


def table(rows, separator=",", header=None):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header or rows[0], *(row.values() for row in rows)])
    return text.getvalue()


@pytest.fixture
def build(tmp_path):
    def run(content, name="prompts.txt", encoding="utf-8", **options):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode(encoding))
        return dolab.build_suite(tmp_path / name, out=tmp_path / "suite.h5", force=True, **options)

    return run


def test_questions_are_derived_from_points_and_l3_is_judged_as_l2(build):
    candle, post = build(ROWS)
    assert (candle.key, post.key) == ("heat/1", "optics/1")
    first, second, third = candle.prompts.values()
    assert (second.text, second.image) == (CANDLE["prompt_l2"], "heat/1_l2")
    assert [(q.dimension, q.weight, q.derived) for q in second.questions] == [
        ("Visual Integrity", 3, True),
        ("Assessment Point", 15, True),
        ("Logic Consistency", 8, True),
    ]
    assert "Smoke rises." in first.questions[1].text
    assert third.questions == second.questions
    for ordinary, altered in zip(first.questions, second.questions, strict=True):
        assert (ordinary.text.replace("rises", "sinks"), ordinary.rubric) == (altered.text, altered.rubric)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (table(ROWS), "utf-8-sig"),
        (table(ROWS, "\t"), "utf-16"),
        ("My prompts;;\r\n;;\r\n" + table(ROWS, ";") + ";;\r\n", "cp1252"),
        (
            table(
                ROWS, header=["ID", "Subject", "L1", "Level 2", "L3 prompt", "AP L1", "Assessment point 2"]
            ),
            "utf-8",
        ),
        (table([row | {"id": "1.0"} for row in ROWS]), "utf-8"),
        ("\n\n".join(map(json.dumps, ROWS)), "utf-8-sig"),
        (json.dumps({"title": "mine", "groups": [row | {"id": 1} for row in ROWS]}, indent=1), "utf-16"),
        (f"```json\n{json.dumps(ROWS)}\n```\n", "utf-8"),
    ],
    ids=["bom", "tabs", "title", "headings", "float ids", "lines", "wrapped", "fenced"],
)
def test_every_way_of_saving_gives_the_same_suite(build, text, encoding):
    clean = build(ROWS).fingerprint
    assert build(text, encoding=encoding).fingerprint == clean
    assert build([CANDLE, POST | {"ap_l2": "No shadow."}]).fingerprint != clean


def test_a_workbook_gives_the_same_suite(build, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the prompts"])
    sheet = book.create_sheet("Prompts")
    for row in (["Week 2"], [], list(CANDLE), *((row | {"id": 1}).values() for row in ROWS)):
        sheet.append(list(row))
    path = tmp_path / "prompts.xlsx"
    book.save(path)
    assert dolab.build_suite(path, out=tmp_path / "book.h5").fingerprint == build(ROWS).fingerprint
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="several sheets"):
        dolab.build_suite(path, out=tmp_path / "two.h5")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match="not a readable workbook"):
        dolab.build_suite(path, out=tmp_path / "cut.h5")


def test_a_users_own_questions_are_kept(build):
    asked = {
        "dimension": "counterfactual logic",
        "question": "Is it consistent?",
        "rubric": {"0": "no", "1": "yes"},
    }
    (group,) = build([CANDLE | {"questions": {"L2": [asked]}, "question_l1": "Up?", "rubric_l1": "1 if up"}])
    (first,) = group.prompts["L1"].questions
    assert (first.text, first.rubric, first.weight, first.derived) == ("Up?", "1 if up", 15, False)
    own, added = group.prompts["L3"].questions
    assert (own.dimension, own.rubric, own.weight, own.derived) == (
        "Logic Consistency",
        "1: yes\n0: no",
        8,
        False,
    )
    assert (added.dimension, added.derived) == ("Assessment Point", True)


def test_what_is_not_used_or_cannot_be_judged_is_named(build):
    rows = [CANDLE | {"colour": "red"}, POST | {"ap_l2": "n/a", "colour": ""}]
    info = suite_info(build(table(rows) + "Two in all\n"))
    assert info["n"] == 2
    assert info["unjudgeable_groups"] == [{"key": "optics/1", "levels": ["L2", "L3"]}]
    named = {(odd["kind"], odd["where"]) for odd in info["irregularities"]}
    assert {("unknown column", "colour"), ("row without prompts", "row 4")} <= named


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (table([CANDLE, POST | {"prompt_l3": ""}]), "row 3 has no prompt_l3"),
        (
            table([CANDLE, POST | {"discipline": "Heat"}]),
            r"row 3: the id '1' is already used in heat \(row 2\)",
        ),
        ([CANDLE | {"id": "a"}, CANDLE | {"id": "A"}], "would both have the image"),
        ([CANDLE | {"ap_l1": ""}], "No group .* can be judged"),
        ([CANDLE | {"questions": {"l4": ["Is it?"]}}], "Unknown level 'l4'"),
        ([CANDLE | {"questions": {"l1": [{"question": "Is it?", "weight": 0}]}}], "weight 0 decides nothing"),
        ([CANDLE | {"questions": {"l1": [{"question": "Is it?", "type": "Style"}]}}], "other needs a weight"),
        ([CANDLE | {"prompt_l1": {"a": 1}}], "record 1: prompt_l1 must be text"),
        (json.dumps(CANDLE) + "\n" + json.dumps(POST)[:-9], "line 2"),
        ([], "has no groups"),
        ("prompt\nA red kite.\n", "no column named prompt_l1.* L3 alters the law"),
        ([{"prompt": "A red kite."}], "not recognised: prompt.* L3 alters the law"),
        ("l1,l2,l3,ap_l1,ap_l2,category\nA kite, red.,b,c,d,e,\n", "row 2: it has 7 cells"),
        ([CANDLE | {"questions": {"l1": ["Is it \ud83d?"]}}], "surrogate pair"),
        ([CANDLE | {"questions": {"l1": [{"question": "Is it?", "weight": 1e308}]}}], "0 to 1,000,000"),
        pytest.param('[{"id": ' + "7" * 9000 + "}]", "Invalid integer", id="huge id"),
        pytest.param(table([CANDLE | {"ap_l1": "up " * 50_000}]), "row 2: .* too long", id="long cell"),
    ],
)
def test_a_bad_file_names_its_place_and_writes_nothing(build, tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        build(content)
    assert [path.name for path in tmp_path.iterdir()] == ["prompts.txt"]


def test_an_id_cannot_lead_an_image_out_of_its_folder(build, tmp_path):
    (group,) = build([CANDLE | {"discipline": "../up", "id": "a/b"}])
    assert group.prompts["L1"].image == "_._up/a_b_l1"
    prompts = dict.fromkeys(("L1", "L2", "L3"), Prompt("text", "../out", ()))
    with pytest.raises(InputError, match="leads out of its folder"):
        write_suite(Contents("file", "", [Group("a", "1", "", prompts)]), tmp_path / "other.h5")[0]


def test_plain_h5py_reads_a_suite_and_pickle_carries_one(build):
    suite = build(ROWS)
    with h5py.File(suite.path) as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == ("dolab-suite", 1)
        assert json.loads(file["groups"][1])["prompts"]["L3"]["text"] == POST["prompt_l3"]
    assert pickle.loads(pickle.dumps(suite))[-1] == suite[1]


def test_a_newer_edited_or_replaced_suite_is_refused(build, tmp_path):
    simulated = dolab.open_suite(shutil.copy(RELEASED, tmp_path / "suite.h5"))
    suite = build(ROWS)
    with pytest.raises(InputError, match="was replaced"):
        simulated[0].reference("altered")
    with h5py.File(suite.path, "r+") as file:
        file["groups"][0] = file["groups"][0].replace(b"rises", b"sinks")
    with pytest.raises(InputError, match="do not match its fingerprint"):
        dolab.open_suite(suite.path)
    with h5py.File(suite.path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match="newer"):
        dolab.open_suite(suite.path)


@pytest.mark.parametrize("name", ["fingerprint", "source", "config"])
def test_a_changed_attribute_is_refused(build, name):
    suite = build(ROWS, n=2)
    with h5py.File(suite.path, "r+") as file:
        file.attrs[name] = '{"version": 3}'
    with pytest.raises(InputError, match="damaged"):
        dolab.open_suite(suite.path)


def test_a_changed_reference_image_is_refused(tmp_path):
    path = shutil.copy(RELEASED, tmp_path)
    with h5py.File(path, "r+") as file:
        file["reference/altered"][1, 5, 5, 0] ^= 1
    with pytest.raises(InputError, match="reference images do not match"):
        dolab.open_suite(path)[1].reference("altered")


def test_an_interrupted_build_leaves_the_old_suite(build, tmp_path):
    suite = build(ROWS)

    def interrupted():
        yield suite[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_suite(Contents("file", "", interrupted()), suite.path)
    assert len(dolab.open_suite(suite.path)) == 2
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("source", ["starter", "simulated --scene circuit --style flat --size 96 -n 40"])
def test_a_full_disk_gives_one_message_and_leaves_nothing(tmp_path, source):
    pytest.importorskip("resource")
    code = (
        "import resource, dolab.cli.main as cli; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); cli.main()"
    )
    arguments = [sys.executable, "-B", "-c", code, "cf", "build", *source.split(), "-o", "suite.h5"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, sum("Simulating" not in line for line in done.stderr.splitlines())) == (1, 1)
    assert "no room" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_sheet_grows_with_its_rows(build):
    suite = build(ROWS)
    assert suite_sheet(suite, 1).height < suite_sheet(suite, 2).height == suite_sheet(suite, 9).height


def test_the_command_replaces_nothing_unless_forced_and_never_its_source(cli, tmp_path):
    source, out = tmp_path / "mine.csv", tmp_path / "mine.h5"
    source.write_text(table(ROWS), encoding="utf-8")
    assert "2 groups" in cli("cf", "build", source, "-o", out).out
    again = cli("cf", "build", source, "-o", out, "-n", 1)
    assert (again.code, "--force" in again.err, len(dolab.open_suite(out))) == (2, True, 2)
    assert json.loads(cli("cf", "build", source, "-o", out, "-n", 1, "--force", "--json").out)["n"] == 1
    assert cli("cf", "build", source, "-o", source, "--force").code == 2
    assert source.read_text(encoding="utf-8").startswith("id,")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["simulate"], "Did you mean 'simulated'"),
        (["starter", "-n", 0], "-n should be greater than or equal to 1"),
        (["starter", "-n", 5000], "fewer than the 5000"),
        (["starter", "--size", 96], "--size and --style are for the source"),
        (["simulated", "-n", 10**9], "-n should be less than or equal to 100000"),
    ],
)
def test_bad_arguments(cli, tmp_path, arguments, cause):
    outcome = cli("cf", "build", *arguments, "-o", tmp_path / "suite.h5")
    assert (outcome.code, cause in outcome.err) == (2, True)


def test_the_starter_suite_is_whole_and_says_who_wrote_it(cli, tmp_path):
    suite = dolab.build_suite("starter", out=tmp_path / "starter.h5")
    info = json.loads(cli("info", suite.path, "--json").out)
    assert "model-written" in cli("info", suite.path).out
    assert len(info["disciplines"]) == 9
    assert min(info["disciplines"].values()) >= 10
    assert {group.discipline for group in list(suite)[:9]} == set(info["disciplines"])
    assert not (info["irregularities"] or info["derived_groups"] or info["unjudgeable_items"])
    rules, pairings, reworded = info["diagnostics"].values()
    assert rules["original"] == rules["cf"] >= 30
    assert pairings["factual"] == pairings["unusual"] >= 30
    assert reworded == info["disciplines"]
    assert cli("show", suite.path, "-o", tmp_path / "sheet.png").code == 0


def test_a_sample_is_seeded_even_and_keeps_whole_pairs(tmp_path):
    first, again, other = (
        dolab.build_suite("starter", n=18, seed=seed, out=tmp_path / f"{place}.h5")
        for place, seed in enumerate((0, 0, 1))
    )
    assert first.fingerprint == again.fingerprint != other.fingerprint
    info = suite_info(first)
    assert set(info["disciplines"].values()) == {2}
    assert info["diagnostics"]["rule_decoupling"] == {"original": 18, "cf": 18}
    assert {item.group for item in first.items if item.diagnostic == "denominalization"} == {
        g.key for g in first
    }
