"""A task can show any pictures, a row's frames and views among them."""

import io
from dataclasses import replace

import numpy as np
import PIL.Image
import pyarrow.parquet as pq
import pytest
from report_helpers import browser_of
from vlm_toy import recording, text_of

import dolab

SWATCH = np.full((8, 12, 3), (200, 10, 90), np.uint8)


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    out = tmp_path_factory.mktemp("filmed") / "a.h5"
    return dolab.generate("ramp", 4, out=out, size=64, style="flat", frames=3, views=["30"])


def showing(swatch=SWATCH):
    def pose(row):
        shown = {"film": row.pictures("frames"), "side": {"view": row.pictures("views", "after")[0]}}
        yield row.question(dolab.YesNo(), before=None, swatch=dolab.Picture(lambda: swatch), **shown), "yes"

    template = "{% for frame in film %}Frame {{ loop.index }}:{{ frame }}{% endfor %}"
    template += "{{ side.view }}{{ swatch }}Moved?"
    return dolab.Task(name="film", kind=dolab.YesNo, pose=pose, goal="Watch.", template=template)


def expected(pair):
    return [*pair.before.read("frames/image"), pair.after.read("views/image")[0], SWATCH]


def same(pictures, wanted):
    return len(pictures) == len(wanted) and all(map(np.array_equal, pictures, wanted))


def test_pictures_are_sent_where_the_template_writes_them_and_are_reported(filmed, tmp_path):
    model, seen = recording("Yes")
    run = dolab.evaluate(filmed, model, tasks=[showing()], out=tmp_path / "run")
    for record, (message,) in zip(run.records(), seen, strict=True):
        parts = message["content"]
        assert same(
            [part["image"] for part in parts if part["type"] == "image"], expected(filmed[record["index"]])
        )
        assert parts[2]["text"] == "Frame 2:" and "withheld" not in record["prompt"]
        assert list(record["pictures"]) == ["film 1", "film 2", "film 3", "side view", "swatch"]
    cards, images = browser_of(dolab.report([run], out=tmp_path / "report.html"))
    captions = ["before (not shown to the model)", "film 1", "film 2", "film 3", "side view", "swatch"]
    assert cards and all([each["caption"] for each in card["images"]] == captions for card in cards)
    swatch = PIL.Image.open(io.BytesIO(images[cards[0]["images"][-1]["key"]]))
    assert swatch.getpixel((1, 1)) == pytest.approx(SWATCH[0, 0].tolist(), abs=5)
    assert len({images[each["key"]] for each in cards[0]["images"][1:]}) == 5


def test_an_export_holds_them(filmed, tmp_path):
    dolab.export(filmed, format="questions", out=tmp_path / "questions", tasks=[showing()])
    for row in pq.read_table(next((tmp_path / "questions").glob("*.parquet"))).to_pylist():
        pictures = [PIL.Image.open(io.BytesIO(image["bytes"])) for image in row["images"]]
        assert same(pictures, expected(filmed[row["index"]]))


def test_a_run_without_images_sends_none_and_one_by_text_is_refused(filmed, tmp_path):
    model, seen = recording("Yes")
    dolab.evaluate(filmed, model, tasks=[showing()], images=False, out=tmp_path / "run")
    assert {part["type"] for part in seen[0][0]["content"]} == {"text"} and "withheld" in text_of(seen[0])
    with pytest.raises(dolab.InputError, match="shows the picture 'swatch'"):
        dolab.preview(filmed, tasks=[showing()], state="text")


def test_a_run_does_not_go_on_with_other_pictures(filmed, tmp_path):
    dolab.evaluate(filmed, "baseline:oracle", tasks=[showing()], out=tmp_path)
    with pytest.raises(dolab.InputError, match="task"):
        dolab.evaluate(filmed, "baseline:oracle", tasks=[showing(SWATCH // 2)], out=tmp_path)


def test_questions_may_differ_in_their_pictures_alone(filmed):
    def pose(row):
        for number, frame in enumerate(row.pictures("frames")):
            yield row.question(dolab.YesNo(), subject=str(number), frame=frame), "no" if number else "yes"

    task = replace(showing(), pose=pose, template="{{ frame }}Is this the start?")
    assert dolab.preview(filmed, tasks=[task], limit=1)["images"] == 6


def test_a_file_without_frames_is_refused(tmp_path):
    pairs = dolab.generate("pendulum", 4, out=tmp_path / "a.h5", size=64, style="flat")
    with pytest.raises(dolab.InputError, match="has no before frames"):
        dolab.preview(pairs, tasks=[showing()])
