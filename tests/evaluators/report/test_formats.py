import csv
import html
import io
import re
import shutil
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from report_helpers import LONG, MARKUP, NAME, compiles_and_fits

from dolab.evaluators.report.blocks import Column, Score, Table, columns
from dolab.evaluators.report.formats import as_csv, as_markdown, encoded
from dolab.evaluators.report.latex import as_latex
from dolab.evaluators.runs.formatting import COUNT, PERCENT, SHARE

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@SUM(A1)", "\t=1", " =1"]
TEXTS = [NAME, MARKUP, "a|b \\| c\\", "[a](b) ![c](d) `e` *f* ~~g~~ &amp;", "[1] ^^41 -- #", "one\ntwo", LONG]


def table_of(texts):
    rows = [[text, Score(0.5, PERCENT, [0.25, 0.75])] for text in texts]
    return Table("t", NAME, [Column(NAME), Column("score", NAME)], rows)


def test_csv_has_no_formula_and_loses_nothing():
    limit = csv.field_size_limit(10**8)
    header, *rows = csv.reader(io.StringIO(as_csv(table_of(FORMULAS + TEXTS)), newline=""))
    csv.field_size_limit(limit)
    assert not [cell for row in (header, *rows) for cell in row if re.match(r"\s*[=+@-]", cell)]
    assert [row[0].removeprefix("'") for row in rows] == FORMULAS + TEXTS
    assert rows[0][1:] == ["0.5", "0.25", "0.75"]


def test_a_negative_score_stays_a_number():
    table = Table("t", "T", columns("difference"), [[Score(-0.25, SHARE)], [Score(-1e-9, SHARE)]])
    assert as_csv(table).split() == ['"difference"', "-0.25", "-1e-09"]
    assert "$-$0.250 \\\\\n0.000" in as_latex(table)


def test_markdown_renders_as_the_text_itself():
    rendered = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(as_markdown(table_of(TEXTS)))
    )
    tags = {"p", "strong", "table", "thead", "tbody", "tr", "th", "td", "br"}
    assert set(re.findall(r"<(\w+)", rendered)) == tags
    cells = [html.unescape(x.replace("<br>", "\n")) for x in re.findall(r"<td[^>]*>(.*?)</td>", rendered)]
    assert cells[::2] == TEXTS
    assert set(cells[1::2]) == {"50.0 [25.0, 75.0]"}


def test_latex_runs_no_command_of_a_cell():
    source = as_latex(table_of(TEXTS[:-1] * 10))
    assert r"\input" not in source and "^^" not in source
    assert r"\&\_\{\{7{*}7\}\}\%\$\textbackslash{}input\{x\}" in source.replace(r"\allowbreak{}", "")
    rows = source.partition("\\endhead\n")[2].partition("\\bottomrule")[0].splitlines()
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {1}


def wide_table(models):
    score = Score(0.5, PERCENT, [0.251, 1], sd=0.1, incomplete=True, remarks=["1,200 of 12,000 unparsed"])
    across = [
        Column(name, scene)
        for scene in ("pendulum", "flow", "circuit")
        for name in ("balanced accuracy", "SHD")
    ]
    rows = [["hf:HuggingFaceTB/SmolVLM-256M-Instruct, chain of thought", 8, *[score] * 6]] * models
    return Table(f"wide-{models}", "Wide", [*columns("model", "shots"), *across], rows, keys=2)


def test_a_wide_table_of_few_rows_is_turned_and_a_long_one_repeats_its_headings():
    table = wide_table(4)
    wide = replace(
        table, columns=[*table.columns, *table.columns[2:] * 2], rows=[x + x[2:] * 2 for x in table.rows]
    )
    for whole in map(as_latex, (table, wide)):
        assert whole.count(r"\label") == 1
    assert as_latex(wide).count("50.0") == 4 * 18
    long = as_latex(replace(wide, rows=wide.rows * 12))
    assert "resizebox" not in long and long.count(r"\endhead") == long.count("model & shots") / 2 > 1


@pytest.mark.parametrize("write", [as_csv, as_markdown, as_latex])
def test_every_format_says_how_many_replies_were_unparsed(write):
    assert "1,200 of 12,000 unparsed" in write(wide_table(1))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_and_fits_the_page(tmp_path):
    tables = "".join(as_latex(table_of(texts)) for texts in (TEXTS[:5], TEXTS[:-1], ["row"] * 100))
    tables += "".join(as_latex(wide_table(models)) for models in (1, 8, 48))
    compiles_and_fits(tables, tmp_path)


@pytest.mark.parametrize("write", [as_markdown, as_latex])
def test_odd_characters_and_incomplete_scores_are_written_out(write):
    table = Table("t", "T", columns("a", "b"), [["\x1b\x00\ud83d", Score(2, COUNT, incomplete=True)]])
    text = encoded(write(table)).decode()
    assert "x1b" in text and "x00" in text and "ud83d" in text and "\x1b" not in text
    assert "Incomplete" in text and re.search(r"2\.00(†|\\dag)", text)
    # Half a surrogate pair must not turn into a command once it is written out.
    assert not re.search(r"(?<!\\)\\ud83d", text)
