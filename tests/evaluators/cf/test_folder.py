"""`folder:`: images made elsewhere."""

import io
import struct
import zlib

import numpy as np
import PIL.Image
import pytest
from cf_helpers import by_level, by_shade, group, item, lines, shade, small_suite, values
from places import SHARED_DATA

import dolab
from dolab.evaluators.backends.generators.images import NotAnImage, decode

RELEASE = SHARED_DATA / "cf-world"


@pytest.fixture
def run(tmp_path):
    """`run({file: score})` saves images that earn those scores, and runs a suite of three groups on them."""
    suite = small_suite(tmp_path)

    def save_and_run(images, folder="model", **settings):
        for name, score in images.items():
            path = tmp_path / "model" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(np.full((8, 8, 3), shade(score)[0, 0])).save(path, lossless=True, quality=100)
        settings = {"out": tmp_path / "run"} | settings
        return dolab.run_suite(suite, f"folder:{tmp_path / folder}", by_shade, **settings)

    return save_and_run


def scores(run):
    return {(i.entry.name, i.sample): i.score for i in run.images if i.drawing.status == "ok"}


def test_images_are_matched_by_name_and_a_missing_one_scores_zero(run):
    images = {
        "Optics/1_l1.PNG": 1,
        "Optics/1_L2.jpg": 0.75,
        "biology/1_l2.webp": 0.5,
        "Biology/2_l1.jpeg": 0.6,
    }
    done = run(images | {"Biology/12_l1.png": 1, "Chemistry/2_l2.png": 1, "Biology/._1_l1.png": 1})
    assert list(scores(done).values()) == [1, 0.75, 0.5, 0.6]
    summary = done.summary
    assert (summary["n"], summary["complete"], summary["counts"]["images"]["missing"]) == (3, False, 5)
    assert (values(summary)["L1"], values(summary)["L2"]) == pytest.approx((1.6 / 3, 0.75 / 3))
    assert "Missing images" in summary["warnings"][0]
    assert "(2): Biology/12_l1.png, Chemistry/2_l2.png" in summary["warnings"][1]


def test_a_discipline_s_own_folder_matches_only_that_discipline(run):
    assert scores(run({"Biology/1_l1.png": 1}, folder="model/Biology")) == {("Biology/1_l1", 0): 1}


def test_a_diagnostic_takes_only_images_in_its_own_folder(tmp_path):
    suite = small_suite(tmp_path, [group("A", 1)], [item("denominalization", "A", "A/1", "A/1")])
    for name in ("A/1_l1.png", "A/1_2.png"):
        (tmp_path / "model" / "A").mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(shade(1)).save(tmp_path / "model" / name)
    done = dolab.run_suite(
        suite, f"folder:{tmp_path / 'model'}", by_shade, out=tmp_path / "run", diagnostics=True
    )
    assert scores(done) == {("A/1_l1", 0): 1}


def test_samples_are_found_in_numeric_order(run, tmp_path):
    images = {"Biology/1_l1_10.png": 0.25, "Biology/1_l1_2.png": 0.75, "Biology/1_l2_s0.png": 1}
    done = run(images)
    assert scores(done) == {("Biology/1_l1", 0): 0.75, ("Biology/1_l1", 1): 0.25, ("Biology/1_l2", 0): 1}
    assert values(done.summary)["L2"] == pytest.approx(1 / 3)
    assert values(run({}, samples=2, out=tmp_path / "two").summary)["L2"] == pytest.approx(0.5 / 3)


def test_a_copy_of_a_run_s_images_is_a_folder_too(tmp_path):
    suite = small_suite(tmp_path, [group("A", "v1.5"), group("A", "v1")])
    first = dolab.run_suite(suite, by_level, by_shade, out=tmp_path / "first", samples=2)
    copy = (first.folder / "images").rename(tmp_path / "copy")
    assert scores(dolab.run_suite(suite, f"folder:{copy}", by_shade, out=tmp_path / "second")) == scores(
        first
    )


def test_no_match_says_what_was_expected_and_found(run, tmp_path):
    with pytest.raises(dolab.InputError, match=r"physics/Optics/1_l1\.png.*found such as 0001\.png"):
        run({"0001.png": 1, "1_l1.png": 1})
    assert not (tmp_path / "run").exists()


def test_two_files_for_one_image_are_refused(run):
    with pytest.raises(dolab.InputError, match=r"Both .* match the prompt Biology/1_l1"):
        run({"one/Biology/1_l1.png": 1, "other/Biology/1_l1.png": 0})


def test_an_image_that_changed_or_is_gone_is_refused(run, tmp_path):
    first = run({"Biology/1_l1.png": 1, "Biology/1_l2.png": 1}).summary
    assert run({}).summary == first
    with pytest.raises(dolab.InputError, match="a run of other images: one of Biology/1_l1"):
        run({"Biology/1_l1.png": 0.5})
    (tmp_path / "model" / "Biology" / "1_l1.png").unlink()
    with pytest.raises(dolab.InputError, match="a run of other images: one of Biology/1_l1"):
        run({})
    assert (tmp_path / "run" / "summary.json").exists()


@pytest.mark.parametrize("samples", [None, 2])
def test_images_that_arrive_later_score_as_if_they_had_been_there(run, tmp_path, samples):
    def copy(out):
        return dolab.run_suite(
            tmp_path / "suite.h5", f"folder:{tmp_path / 'run'}", by_shade, out=tmp_path / out
        )

    run({"Biology/1_l1_s1.png": 1, "Biology/2_l1.png": 0.75}, samples=samples)
    copy("copy")
    later = run({"Biology/1_l1_s0.png": 0.5, "Biology/1_l2.png": 0.25}, samples=samples)
    fresh = run({}, samples=samples, out=tmp_path / "fresh")
    assert scores(later) == scores(fresh) == scores(copy("copy"))
    assert later.summary == fresh.summary and scores(later)["Biology/1_l1", 0] == 0.5
    assert len(list(later.folder.rglob("*.png"))) == 4


def test_exported_prompts_say_where_images_belong_and_missing_ones_fail_the_command(cli, tmp_path):
    groups = [group("Optics", "v1.5", "physics/Optics"), group("A", 1), group("A", 2, unasked=["L3"])]
    suite = small_suite(tmp_path, groups, [item("denominalization", "A", "A/1", "A/1")])
    assert cli("export", suite, "--format", "prompts", "-o", tmp_path / "model").code == 0
    wanted = lines(tmp_path / "model" / "prompts.jsonl")
    command = ["cf", "run", suite, "--generator", f"folder:{tmp_path / 'model'}", "--diagnostics"]
    outcomes = []
    for batch in (wanted[:5], wanted[5:]):
        for line in batch:
            (tmp_path / "model" / line["path"]).parent.mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(by_level(line["prompt"])).save(tmp_path / "model" / line["path"])
        outcomes.append(cli(*command, "--judge", "baseline:always-yes", "-o", tmp_path / "run"))
    assert [outcome.code for outcome in outcomes] == [1, 0] and "2 of 7 images are MISSING" in outcomes[0].err
    for image in dolab.CFRun(tmp_path / "run").images:
        assert np.array_equal(
            PIL.Image.open(tmp_path / "run" / image.drawing.path), by_level(image.entry.prompt)
        )


def test_an_image_past_the_pixel_limit_is_refused_before_it_is_decoded():
    PIL.Image.new("1", (1, 1)).save(saved := io.BytesIO(), "PNG")
    for side in (8193, 13_000, 20_000):
        header = b"IHDR" + struct.pack(">II", side, side) + saved.getvalue()[24:29]
        data = saved.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + saved.getvalue()[33:]
        with pytest.raises(NotAnImage, match="at most as many pixels as 8192 x 8192"):
            decode(data)


def test_a_damaged_file_is_a_failure_until_it_is_mended(run, tmp_path):
    (tmp_path / "model" / "Biology").mkdir(parents=True)
    (tmp_path / "model" / "Biology" / "2_l1.png").write_bytes(b"")
    assert run({"Biology/1_l1.png": 1}).summary["left_out"]["generator_failed"] == ["Biology/2"]
    assert run({"Biology/2_l1.png": 1}).summary["n"] == 3


def test_pixels_are_read_as_a_viewer_shows_them():
    def read(image, **options):
        image.save(saved := io.BytesIO(), "PNG", **options)
        return decode(saved.getvalue())[0]

    assert read(PIL.Image.new("RGBA", (2, 2), (0, 0, 0, 0))).min() == 255
    assert read(PIL.Image.new("I;16", (2, 2), 0x8000)).max() == 128
    turned = PIL.Image.Exif()
    turned[0x0112] = 6
    assert read(PIL.Image.new("RGB", (4, 2)), exif=turned).shape == (4, 2, 3)


@pytest.mark.skipif(not RELEASE.is_dir(), reason="needs a copy of CF-World")
def test_the_release_s_layout_with_its_diagnostics(tmp_path):
    suite = dolab.build_suite(RELEASE, out=tmp_path / "release.h5")
    stem = suite[0].prompts["L1"].image.removesuffix("_l1")
    images = {f"{stem}_l1": 1, f"{stem}_l2": 0.5, f"{stem}_l3": 0.25, f"de-norm/{stem}": 0.75}
    images |= {"rule_decouple/0": 1, "sampled_Attribute_decoupling/93": 0.5}
    images |= {"sampled_Attribute_decoupling/93_factual": 1}
    for name, score in images.items():
        (tmp_path / "model" / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(shade(score)).save(tmp_path / "model" / f"{name}.png")
    folder = f"folder:{tmp_path / 'model'}"
    done = dolab.run_suite(suite, folder, by_shade, out=tmp_path / "run", limit=1, diagnostics=True)
    assert {name: score for (name, _), score in scores(done).items()} == images
    found = done.summary["diagnostics"]
    assert found["rule_decoupling"]["categories"]["original"]["value"] == 1
    assert found["attribute_decoupling"]["categories"]["unusual"]["value"] == 0.5
    assert found["denominalization"]["comparison"]["gated"]["difference"]["value"] == 0.25
