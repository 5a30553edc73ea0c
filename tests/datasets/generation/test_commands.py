import errno
import os
import shutil
import subprocess
import sys
from collections import namedtuple

import h5py
import pytest
from generating import FLAGS, SMALL, Stop, names, parts, scene_file, stop_at, stored

import dolab
from dolab.cli.output import progress_bar
from dolab.datasets.generation import rows
from dolab.datasets.generation.parts import Parts

Usage = namedtuple("Usage", "free")


def refused(outcome, *words):
    assert outcome.code == 2, outcome
    assert outcome.err.count("Error: ") == 1
    assert all(word in outcome.err for word in words), outcome.err
    return True


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def drawn(monkeypatch):
    """The indices of the rows that this process draws."""
    indices, block = [], rows.RowMaker.block
    monkeypatch.setattr(rows.RowMaker, "block", lambda self, span: indices.extend(span) or block(self, span))
    return indices


def test_the_command_writes_what_the_call_does_and_leaves_nothing_else(cli, data, tmp_path):
    outcome = cli("generate", "pendulum", "-n", 40, *FLAGS, "-o", tmp_path / "a.h5")
    assert outcome.code == 0
    assert stored(tmp_path / "a.h5") == stored(data("pendulum"))
    assert stored(tmp_path / "a.h5")["@fingerprint"] in outcome.out
    assert "40/40" in outcome.err
    assert names(tmp_path) == ["a.h5"]


def test_set_reaches_the_scene(cli, tmp_path):
    out = tmp_path / "a.h5"
    cli("generate", "rewired", "-n", 5, *FLAGS, "--set", "min-lamps=4", "--set", "max_lamps = 4", "-o", out)
    assert [len(pair.variables) for pair in dolab.open_pairs(out)] == [4] * 5


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["pendulm"], "Did you mean 'pendulum'"),
        ([], "Name a scene"),
        (["rewired", "--set", "max_lamp=4"], "Did you mean 'max_lamps'"),
        (["rewired", "--set", "max_lamps=9"], "up to 6"),
        (["rewired", "--set", "max_lamps"], "KEY=VALUE"),
        (["rewired", "--set", "max_lamps=4", "--set", "max-lamps=5"], "twice"),
        (["flow", "-n", 0], "-n should be greater than or equal to 1"),
        (["flow", "--size", 63], "from 64 to 1568"),
        (["flow", "--size", 0], "Only a scene with steps"),
        (["flow", "--seed", -1], "--seed should be greater than or equal to 0"),
        (["flow", "--style", "flatt"], "Did you mean 'flat'"),
        (["flow", "--workers", 513], "--workers should be less than or equal to 512"),
        (["flow", "--workers", 2, "--scheduler", "tcp://127.0.0.1:1"], "not both"),
        (["flow", "--shard", "4/4"], "from 0 to N - 1"),
        (["flow", "--shard", "0/0"], "number of shards"),
        (["flow", "--shard", "0/4", "-n", 3], "from 1 to 3"),
        (["flow", "--shard", "first"], "I/N"),
        (["flow", "--extend", "-n", 9], "does not exist"),
        (["--from", "none.h5"], "does not exist"),
        (["--from", "none.h5", "--seed", 0], "leave out --seed"),
        (["flow", "-n", 100_000_000, "--size", 1024, "--style", "flat"], "no room on the disk"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, tmp_path, arguments, words):
    assert refused(cli("generate", *arguments, "-o", tmp_path / "a.h5"), words)
    assert names(tmp_path) == []


def test_an_existing_file_is_replaced_only_by_force(cli, data, tmp_path):
    out = tmp_path / "a.h5"
    out.write_text("precious")
    command = ("generate", "pendulum", "-n", 40, *FLAGS, "-o")
    assert refused(cli(*command, out), "already exists", "--force")
    assert refused(cli(*command, out / "b.h5"), "Cannot write")
    assert refused(cli(*command, tmp_path), "is a folder")
    with pytest.raises(Stop):
        dolab.generate("pendulum", 40, out=out, force=True, progress=stop_at(10), **SMALL)
    assert refused(cli(*command, out), "already exists")
    assert out.read_text() == "precious"
    assert cli(*command, out, "--force").code == 0
    assert stored(out) == stored(data("pendulum"))
    assert names(tmp_path) == ["a.h5"]


def test_the_estimate_counts_the_parts_and_the_file(data, tmp_path, monkeypatch):
    size = data("pendulum", n=200).stat().st_size
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Usage(int(1.6 * size)))
    with pytest.raises(dolab.InputError, match="more while it is written"):
        dolab.generate("pendulum", 200, out=tmp_path / "a.h5", **SMALL)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Usage(int(2.4 * size)))
    assert len(dolab.generate("pendulum", 200, out=tmp_path / "a.h5", **SMALL)) == 200


def test_help_loads_nothing_heavy():
    heavy = "{'torch', 'numba', 'pybullet', 'distributed'}"
    code = (
        f"import sys, dolab.cli.main, dolab.datasets.generation.merge; assert not {heavy} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def cut_short(out, scene="pendulum", n=40):
    with pytest.raises(Stop):
        dolab.generate(scene, n, out=out, progress=stop_at(10), **SMALL)
    assert parts(out)
    assert not out.exists()


@pytest.mark.parametrize("scene", ["pendulum", "rewired"])
def test_resuming_draws_only_what_is_missing(data, tmp_path, drawn, scene):
    whole, out = stored(data(scene)), tmp_path / "a.h5"
    cut_short(out, scene)
    finished = range(*map(int, parts(out)[0].stem.split("-")))
    drawn.clear()
    dolab.generate(scene, 40, out=out, **SMALL)
    assert not set(drawn) & set(finished[1:])  # the first is drawn again, as a check
    assert stored(out) == whole
    assert names(tmp_path) == ["a.h5"]


def test_ctrl_c_in_a_finalizer_still_stops_the_command(cli, tmp_path, monkeypatch):
    class Unlucky:
        def __del__(self):
            raise KeyboardInterrupt

    block = rows.RowMaker.block
    monkeypatch.setattr(rows.RowMaker, "block", lambda *arguments: Unlucky() and block(*arguments))
    outcome = cli("generate", "pendulum", "-n", 40, *FLAGS, "-o", tmp_path / "a.h5")
    assert (outcome.code, names(tmp_path)) == (1, [])
    with pytest.raises(KeyboardInterrupt), progress_bar("After its last report"):
        Unlucky()


def test_a_larger_n_goes_on_from_the_parts(cli, data, tmp_path):
    cut_short(tmp_path / "a.h5", n=20)
    assert "going on from" in cli("generate", "pendulum", "-n", 40, *FLAGS, "-o", tmp_path / "a.h5").err
    assert stored(tmp_path / "a.h5") == stored(data("pendulum"))


@pytest.mark.parametrize("harm", ["emptied", "cut", "flipped", "foreign"])
def test_a_harmed_part_is_made_again(data, tmp_path, harm):
    out = tmp_path / "a.h5"
    cut_short(out)
    part = parts(out)[0]
    content = bytearray(part.read_bytes())
    content[len(content) // 2] ^= 1
    if harm == "foreign":
        with pytest.raises(Stop):
            dolab.generate("pendulum", 40, out=tmp_path / "b.h5", seed=1, progress=stop_at(10), **SMALL)
        content = (tmp_path / "b.h5.parts" / part.name).read_bytes()
    part.write_bytes({"emptied": b"", "cut": content[:-100]}.get(harm, content))
    dolab.generate("pendulum", 40, out=out, **SMALL)
    assert stored(out) == stored(data("pendulum"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (["--seed", 1], "seed is 0, not 1"),
        (["--size", 100], "size is 96, not 100"),
        (["--set", "appearance=false"], "appearance is True, not False"),
        (["--shard", "1/2"], "n or shard"),
    ],
)
def test_other_settings_never_mix_with_an_unfinished_run(cli, tmp_path, change, words):
    out, command = tmp_path / "a.h5", ("generate", "pendulum", "-n", 40, *FLAGS, *change)
    cut_short(out)
    before = parts(out)
    assert refused(cli(*command, "-o", out), words, "--force")
    assert parts(out) == before
    assert cli(*command, "-o", out, "--force").code == cli(*command, "-o", tmp_path / "b.h5").code == 0
    assert stored(out) == stored(tmp_path / "b.h5")


def test_an_edited_scene_or_another_renderer_never_mixes_with_an_unfinished_run(tmp_path, monkeypatch):
    scene, out = scene_file(tmp_path), tmp_path / "a.h5"
    cut_short(out, scene)
    with monkeypatch.context() as patch:
        render = dolab.Scene.render
        patch.setattr(dolab.Scene, "render", lambda *arguments: 255 - render(*arguments))
        with pytest.raises(dolab.InputError, match="comes out differently"):
            dolab.generate(scene, 40, out=out, **SMALL)
    edit(scene, "pass", "pass  # edited")
    with pytest.raises(dolab.InputError, match="scene file's hash"):
        dolab.generate(scene, 40, out=out, **SMALL)


def test_a_scene_that_failed_can_be_corrected_without_force(data, tmp_path):
    hook = "self.calls = getattr(self, 'calls', 0) + 1; 1 / (self.calls < 110)"
    scene, out = scene_file(tmp_path, "rewired", hook), tmp_path / "a.h5"
    with pytest.raises(dolab.InputError, match="ZeroDivisionError"):
        dolab.generate(scene, 40, out=out, **SMALL)
    assert parts(out)
    dolab.generate(scene_file(tmp_path, "rewired"), 40, out=out, **SMALL)
    assert stored(out) == stored(data("rewired"))


def test_a_run_that_died_while_tidying_up_ends_well(data, tmp_path, monkeypatch):
    out, discard = tmp_path / "a.h5", Parts.discard

    def die(self):
        if out.exists():
            raise Stop
        discard(self)

    with monkeypatch.context() as patch, pytest.raises(Stop):
        patch.setattr(Parts, "discard", die)
        dolab.generate("pendulum", 40, out=out, **SMALL)
    assert parts(out)
    dolab.generate("pendulum", 40, out=out, **SMALL)
    assert stored(out) == stored(data("pendulum"))
    assert names(tmp_path) == ["a.h5"]


@pytest.mark.parametrize("reason", [errno.ENOLCK, errno.EINVAL, errno.EIO, errno.EACCES, 524])
def test_a_file_system_without_locks_is_written_with_a_warning(cli, tmp_path, monkeypatch, reason):
    def no_locks(*_):
        raise OSError(reason, os.strerror(reason))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_locks)
    outcome = cli("generate", "pendulum", "-n", 5, *FLAGS, "-o", tmp_path / "a.h5")
    assert (outcome.code, names(tmp_path)) == (0, ["a.h5"])
    assert "no locks" in outcome.err


@pytest.mark.parametrize("scene", ["pendulum", "rewired"])
def test_extending_equals_generating_at_once(cli, data, tmp_path, drawn, scene):
    whole, out = stored(data(scene)), shutil.copy(data(scene, n=27), tmp_path / "a.h5")
    old = out.read_bytes()
    drawn.clear()
    with pytest.raises(Stop):
        dolab.generate(n=40, out=out, extend=True, progress=stop_at(35))
    assert out.read_bytes() == old
    assert cli("generate", "--extend", "-n", 40, "-o", out).code == 0
    assert len({index for index in drawn if index < 27}) == 3
    assert stored(out) == whole
    assert dolab.open_pairs(out).config == dolab.open_pairs(data(scene)).config
    assert cli("generate", "--extend", "-n", 40, "-o", out).code == 0
    assert names(tmp_path) == ["a.h5"]


def test_extending_keeps_the_files_seed_and_parameters(tmp_path):
    settings = {"seed": 5, "parameters": {"max_lamps": 4, "wire_chance": 0.7}, **SMALL}
    dolab.generate("rewired", 2, out=tmp_path / "a.h5", **settings)
    grown = dolab.generate("rewired", 5, out=tmp_path / "a.h5", parameters={"max_lamps": "4"}, extend=True)
    assert grown.fingerprint == dolab.generate("rewired", 5, out=tmp_path / "b.h5", **settings).fingerprint


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "with -n"),
        (["-n", 39], "more than 39"),
        (["-n", 50, "--seed", 1], "seed is 0, not 1"),
        (["-n", 50, "--style", "studio"], "style is flat, not studio"),
        (["-n", 50, "--set", "appearance=no"], "appearance"),
        (["-n", 50, "flow"], "of pendulum"),
        (["-n", 50, "--shard", "0/2"], "shard cannot be extended"),
    ],
)
def test_extending_refuses_to_change_the_file(cli, data, tmp_path, arguments, words):
    out = shutil.copy(data("pendulum"), tmp_path / "a.h5")
    assert refused(cli("generate", "--extend", "-o", out, *arguments), words)
    assert out.read_bytes() == data("pendulum").read_bytes()


def test_another_renderer_may_redraw_a_file_but_not_extend_it(cli, data, tmp_path, monkeypatch):
    out, render = shutil.copy(data("pendulum"), tmp_path / "a.h5"), dolab.Scene.render
    monkeypatch.setattr(dolab.Scene, "render", lambda *arguments: render(*arguments) | 1)
    assert refused(
        cli("generate", "--extend", "-n", 50, "-o", out),
        "another renderer",
        "repeating the file with a larger -n",
    )
    outcome = cli("generate", "--from", out, "-n", 50, "-o", tmp_path / "b.h5")
    assert (outcome.code, len(dolab.open_pairs(tmp_path / "b.h5"))) == (0, 50)


@pytest.mark.parametrize("scene", ["pendulum", "rewired"])
def test_from_repeats_a_file_also_at_another_size(cli, data, tmp_path, scene):
    original = data(scene, n=6, seed=3)
    assert stored(dolab.regenerate(original, out=tmp_path / "same.h5")) == stored(original)
    outcome = cli("generate", "--from", original, "--size", 100, "--style", "studio", "-o", tmp_path / "a.h5")
    old, new = dolab.open_pairs(original), dolab.open_pairs(tmp_path / "a.h5")
    assert f"confirmed: {old.state_fingerprint}" in outcome.out
    assert (new.size, new.state_fingerprint) == (100, old.state_fingerprint)
    assert new.fingerprint != old.fingerprint


def test_from_finds_one_changed_row_that_the_spot_check_misses(cli, data, tmp_path, monkeypatch):
    original, draw = data("pendulum"), rows.draw_group
    monkeypatch.setattr(
        rows, "draw_group", lambda scene, design, seed, i: draw(scene, design, seed + (i == 37), i)
    )
    outcome = cli("generate", "--from", original, "-o", tmp_path / "a.h5")
    assert outcome.code == 1
    assert "Row 37" in outcome.err
    assert not (tmp_path / "a.h5").exists()


def test_a_scene_file_is_run_only_when_it_is_named(cli, data, tmp_path):
    scene, out = scene_file(tmp_path), tmp_path / "a.h5"
    dolab.generate(scene, 20, out=out, **SMALL).close()
    scene.write_text(f"{scene.read_text()}\nPath({str(tmp_path / 'ran')!r}).touch()\n")
    for command in (("--extend", "-n", 40, "-o", out), ("--from", out, "-o", tmp_path / "b.h5")):
        assert refused(cli("generate", *command), "Name the scene's file")
        assert not (tmp_path / "ran").exists()
        assert cli("generate", scene, *command).code == 0
        (tmp_path / "ran").unlink()
    assert stored(out) == stored(tmp_path / "b.h5") == stored(data("pendulum"))


@pytest.mark.parametrize(
    ("addition", "words"),
    [
        ("version = 99", "this is version 99"),
        ("def draw_appearance(self, rng): rng.random(); return super().draw_appearance(rng)", "has changed"),
    ],
)
def test_a_changed_scene_can_neither_extend_nor_repeat(cli, data, tmp_path, addition, words):
    scene, out = scene_file(tmp_path), shutil.copy(data("pendulum"), tmp_path / "a.h5")
    scene.write_text(f"{scene.read_text()}\n    {addition}\n")
    assert refused(cli("generate", scene, "--extend", "-n", 50, "-o", out), words)
    assert refused(cli("generate", scene, "--from", out, "-o", tmp_path / "b.h5"), words)


def test_a_scene_that_has_gained_a_parameter_still_extends_its_files(cli, data, tmp_path):
    scene, out = scene_file(tmp_path), shutil.copy(data("pendulum"), tmp_path / "a.h5")
    scene.write_text(f"{scene.read_text()}\n    class Parameters(Pendulum.Parameters): new: int = 1\n")
    assert refused(cli("generate", scene, "--extend", "-n", 45, "--set", "new=2", "-o", out), "parameter new")
    assert cli("generate", scene, "--extend", "-n", 45, "-o", out).code == 0
    assert stored(out) == stored(data("pendulum", n=45))


@pytest.mark.parametrize(("key", "value"), [("config", "{}"), ("config", "[]"), ("seed", 9)])
def test_a_damaged_file_is_not_built_on(cli, data, tmp_path, key, value):
    out = shutil.copy(data("pendulum"), tmp_path / "a.h5")
    with h5py.File(out, "r+") as file:
        file.attrs[key] = value
    assert refused(cli("generate", "--extend", "-n", 50, "-o", out), "is damaged")


def test_a_default_that_is_given_replaces_the_files_own_and_none_does_not(data, tmp_path):
    original = data("pendulum", n=6, seed=3)
    assert dolab.regenerate(original, n=1, style=None, out=tmp_path / "a.h5").style == "flat"
    assert dolab.regenerate(original, n=1, style="studio", out=tmp_path / "b.h5").style == "studio"
    with pytest.raises(dolab.InputError, match="seed is 3, not 0"):
        dolab.generate(None, 7, seed=0, out=shutil.copy(original, tmp_path / "c.h5"), extend=True)
