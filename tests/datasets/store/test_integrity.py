"""A damaged file gives one message or the right answer, and no file makes dolab read another."""

import random
import shutil

import h5py
import numpy as np
import pytest
from places import ROOT

import dolab
from dolab.datasets.store.layout import FINGERPRINTS, NOTES


def everything(path):
    with dolab.open_pairs(path) as pairs:
        rows = [
            (pair, [view.image.tobytes() for view in (pair.before, pair.after, *pair.evidence)])
            for pair in pairs
        ]
        return repr(
            (rows, [pair.noise for pair in pairs], pairs.variables, pairs.words, pairs.scene, pairs.seed)
        )


def stored_at(path):
    """The offsets of the bytes that hold each dataset's values, and each attribute that describes them."""
    content, places = path.read_bytes(), {}
    with h5py.File(path, locking=False) as file:

        def note(name, item):
            if isinstance(item, h5py.Dataset):
                chunk = item.chunks and item.id.get_chunk_info(1)
                start, size = (
                    (chunk.byte_offset, chunk.size) if chunk else (item.id.get_offset(), item.nbytes)
                )
                places[name] = range(start, start + size)

        file.visititems(note)
        for key in ("variables", "words", "noise_names", *FINGERPRINTS, *NOTES[1:], "notes_digest"):
            start = content.index(text := file.attrs[key].encode())
            places[key] = range(start, start + len(text))
    return places


def flipped(source, offset, bit, out):
    content = bytearray(source.read_bytes())
    content[offset] ^= 1 << bit
    out.write_bytes(content)
    return out


@pytest.mark.parametrize("scene", ["pendulum", "rewired"])
def test_a_flipped_bit_in_any_column_or_attribute_is_noticed(data, tmp_path, scene):
    source, rng = data(scene, n=3), random.Random(0)
    sound = everything(source)
    for name, offsets in stored_at(source).items():
        for _ in range(3):
            path = flipped(source, rng.choice(offsets), rng.randrange(8), tmp_path / "a.h5")
            try:
                found = everything(path)
            except dolab.InputError as error:
                assert "is damaged" in str(error), name
            else:  # a compressed stream has a few bits that mean nothing
                assert name.endswith("/image") and found == sound, name


@pytest.mark.parametrize(
    "command",
    [
        ("eval", "--model", "baseline:oracle"),
        *(("export", "--format", name) for name in ("png", "parquet", "causalvlbench")),
    ],
)
def test_another_target_is_neither_scored_nor_exported(cli, data, tmp_path, command):
    source = data("pendulum")
    path = flipped(source, stored_at(source)["target"][2 * 13], 0, tmp_path / "a.h5")
    outcome = cli(command[0], path, *command[1:], "-o", tmp_path / "out")
    assert (outcome.code, outcome.out, (tmp_path / "out").exists()) == (2, "", False)
    assert "position 13 does not match its digest" in outcome.err


def test_a_file_whose_config_was_changed_is_refused(data, tmp_path):
    path = shutil.copy(data("pendulum"), tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        file.attrs["config"] = file.attrs["config"].replace('"flat"', '"studio"')
    with pytest.raises(dolab.InputError, match="is damaged"):
        dolab.info(path)
    (failed,) = (check for check in dolab.audit(path)["checks"] if not check["ok"])
    assert failed["details"] == ["notes_digest"]


def test_a_picture_from_another_row_is_refused_however_it_is_read(data, tmp_path):
    path = shutil.copy(data("pendulum"), tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        file["after/image"][13] = file["after/image"][14]
    with dolab.open_pairs(path) as pairs:
        assert len(pairs.read("after/image", slice(13))) == 13
        for read in (lambda: pairs[13].after.image, lambda: pairs.read("after/image", np.s_[10:20, 0])):
            with pytest.raises(dolab.InputError, match="of row 13 do not match"):
                read()
    report = dolab.audit(path)
    assert (report["ok"], report["baselines"]) == (False, None)


def test_changing_a_picture_in_memory_does_not_change_the_next_read(data):
    with dolab.open_pairs(data("pendulum")) as pairs:
        pairs[0].before.image[:] = 0
        assert pairs[0].before.image.any()


def point_outside(file, name, how, folder):
    """Replace a dataset with one that has the same values, but keeps them elsewhere."""
    values, other = file[name][()], str(folder / "other.h5")
    with h5py.File(other, "w") as outside:
        outside["values"] = values
    file.move(name, "moved")
    if how == "external storage":
        file.create_dataset(name, data=values, external=str(folder / "raw.bin"))
    elif how == "virtual dataset":
        layout = h5py.VirtualLayout(values.shape, values.dtype)
        layout[...] = h5py.VirtualSource(other, "values", values.shape)
        file.create_virtual_dataset(name, layout)
    else:
        file[name] = h5py.SoftLink("/moved") if how == "soft link" else h5py.ExternalLink(other, "values")


@pytest.mark.parametrize("how", ["external storage", "virtual dataset", "external link", "soft link"])
@pytest.mark.parametrize(
    ("sample", "name", "opener"),
    [
        ("pairs-1-flow-1.h5", "after/image", dolab.open_pairs),
        ("suite-1-simulated.h5", "reference/altered", dolab.open_suite),
    ],
)
def test_a_file_that_points_outside_itself_is_refused(tmp_path, how, sample, name, opener):
    path = shutil.copy(ROOT / "tests" / "released" / sample, tmp_path / "a.h5")
    with h5py.File(path, "r+") as file:
        point_outside(file, name, how, tmp_path)
    for use in (opener, dolab.info):
        with pytest.raises(dolab.InputError, match=f"refused because '{name}' .* {how.split()[-1]}"):
            use(path)
