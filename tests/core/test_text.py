"""Text, JSON and tables give the same result however they were saved."""

import pytest

from dolab import InputError
from dolab.core.tables import parse_number, read_table
from dolab.core.text import read_json, read_text

COLUMNS = {"name": [], "score": ["mark"], "note": []}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "file").write_bytes(text.encode(encoding) if isinstance(text, str) else text)
        return tmp_path / "file"

    return save


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_is_read_and_all_but_utf8_is_named(saved, caplog, encoding, ending):
    assert read_text(saved(f"a café{ending}at 30 °C", encoding)) == "a café\nat 30 °C"
    assert ("is not UTF-8" in caplog.text) == (not encoding.startswith("utf-8"))


@pytest.mark.parametrize("text", ["", "plain", "|—ß", "°Cé×请|“a”µ", "plain\n" * 50_000 + "é"], ids=len)
def test_utf8_is_never_taken_for_another_encoding(saved, caplog, text):
    assert (read_text(saved(text)), caplog.text) == (text, "")


@pytest.mark.parametrize(
    ("text", "encoding", "named"),
    [
        ("It’s a café at 30 °C", "cp1252", "Windows-125"),
        ("Если тени падают к свету, нарисуй дерево", "cp1251", "1251"),
        ("如果影子朝向光源，画一棵树。", "gbk", "GB18030"),
    ],
)
def test_a_code_page_is_read_and_named(saved, caplog, text, encoding, named):
    assert read_text(saved(f"id,prompt\n1,{text}", encoding)) == f"id,prompt\n1,{text}"
    assert named in caplog.text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"PK\x03\x04rest", "not text"),
        (b"one\ntwo \0 three four", "zero byte"),
        ("café".encode()[:-1] * 2 + b"\0" * 9, "text"),
    ],
)
def test_what_is_not_text_is_refused(saved, data, cause):
    with pytest.raises(InputError, match=cause):
        read_text(saved(data))


def test_json_may_have_comments_and_trailing_commas_but_strings_are_left_alone(saved):
    assert read_json(saved('// about\n{"a": ["x // y,]", /* b */ 2,],}')) == {"a": ["x // y,]", 2]}


def test_a_long_file_may_have_a_trailing_comma_too(saved):
    assert read_json(saved("[" + "1,\n" * 400_000 + "]")) == [1] * 400_000


def test_an_escaped_emoji_beside_a_comment_is_one_character(saved):
    assert read_json(saved(r'["\ud83d\ude00"] // smile')) == ["😀"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"a": 1\n"b": 2}', "line 3"),
        ('{"a": 1, "a": 2}', "twice"),
        ('{"a": 1, "a": 2,}', "twice"),
        ("[" + "9" * 5000 + "]", "Invalid integer"),
        ("[" * 100_000, "recursion depth"),
        ('// é é é\n["a\tb"]', r"line 2: .* at '\\tb"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_json_names_the_place(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_json(saved(text))


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ('name,score\n"a, b","0,5"\n', 2),
        ("Results, week 2;;\n;;\n NAME ;Mark;\na, b;0,5;\n;;\n", 4),
        ("sep=;\nname;score\na, b;0,5\nname;score\n", 3),
        ("score\tname\n0,5\ta, b", 2),
        ('name, score\n\n "a, b", "0,5"\n', 3),
    ],
)
def test_a_table_is_found_however_it_is_laid_out(saved, text, number):
    (row,) = read_table(saved(text), COLUMNS, ["name", "score"]).rows
    assert (row.number, row.cells) == (number, {"name": "a, b", "score": "0,5", "note": ""})


def test_quotes_and_empty_cells_survive(saved):
    table = read_table(saved('name\tnote\tscore\tby\n"say ""hi"" \nagain"\t\t1\tme\n'), COLUMNS, ["name"])
    assert table.rows[0].cells == {"name": 'say "hi" \nagain', "note": "", "score": "1"}
    assert table.ignored == ("by",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,score\na,1\nb,0,5\n", "row 3: it has 3 cells"),
        ("name,score,\na,1,\nb,0,5\n", "row 3: it has 3 cells"),
        ('name,score\n"a,1\nb,2\n', "row 2: a quoted cell"),
        ('name,score\n"a" ,1\n', "row 2: .* right after a closing quote"),
        ("name,score,mark\na,1,2\n", "more than one column means 'score'"),
        ("name,points\na,1\n", "no column named score"),
        ("\n", "is empty"),
    ],
)
def test_an_ambiguous_table_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(text), COLUMNS, ["name", "score"])


def test_numbers():
    assert [parse_number(text) for text in ("0,5", " .5", "50 %", "5e-1")] == [0.5] * 4
    assert [parse_number(text) for text in ("", "nan", "1e999", "1,000.5", "1_0")] == [None] * 5
