import pytest
from generating import FLAGS, Stop, names, scene_file, stop_at, stored

import dolab
from dolab.datasets.generation.recipe import read_recipe

RECIPE = """\
n = 40  # größe
size = 96
style = "flat"

[files.swing]
scene = "my scenes/watched pendulum.py"

[files.rewired]
n = 6
seed = 2
parameters = { max_lamps = 3 }
"""


@pytest.fixture
def recipe(tmp_path):
    scene_file(tmp_path)
    (tmp_path / "recipe.toml").write_text(RECIPE, encoding="utf-8")
    return tmp_path / "recipe.toml"


def test_the_paper_recipe(cli, data, tmp_path):
    assert [(file.scene, file.n) for file in read_recipe("paper").values()] == [
        ("pendulum", 1667),
        ("flow", 1667),
        ("circuit", 1667),
    ]
    assert cli("generate", "paper", "-n", 40, *FLAGS, "-o", tmp_path).code == 0
    assert names(tmp_path) == ["circuit.h5", "flow.h5", "pendulum.h5"]
    assert stored(tmp_path / "pendulum.h5") == stored(data("pendulum"))


def test_files_have_their_own_settings_and_paths_start_at_the_recipe(recipe, data, tmp_path):
    swing, rewired = dolab.generate_recipe(recipe, out=tmp_path / "out")
    assert stored(swing) == stored(data("pendulum"))
    assert (rewired.seed, [len(pair.variables) for pair in rewired]) == (2, [3] * 6)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_recipe_as_windows_saves_it(recipe, encoding, caplog):
    clean = read_recipe(recipe)
    recipe.write_bytes(RECIPE.replace("\n", "\r\n").encode(encoding))
    assert read_recipe(recipe) == clean
    assert encoding != "cp1252" or "not UTF-8" in caplog.text


def test_running_again_goes_on_and_never_takes_another_file_for_its_own(cli, recipe, tmp_path):
    out = tmp_path / "out"
    with pytest.raises(Stop):
        dolab.generate_recipe(recipe, out=out, progress=stop_at(42))
    first = (out / "swing.h5").stat().st_ino
    assert cli("generate", recipe, "-o", out).code == 0
    assert (names(out), (out / "swing.h5").stat().st_ino) == (["rewired.h5", "swing.h5"], first)

    recipe.write_text(RECIPE.replace("n = 6", "n = 8"), encoding="utf-8")
    assert "n is 6, not 8" in cli("generate", recipe, "-o", out).err
    assert cli("generate", recipe, "-o", out, "--extend").code == 0
    recipe.write_text(RECIPE.replace("seed = 2", "seed = 3"), encoding="utf-8")
    assert "seed is 2, not 3" in cli("generate", recipe, "-o", out).err
    assert cli("generate", recipe, "-o", out, "--force").code == 0
    assert (dolab.open_pairs(out / "rewired.h5").seed, (out / "swing.h5").stat().st_ino) == (3, first)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("max_lamps = 3", "max_lamp = 3", "Did you mean 'max_lamps'"),
        ("max_lamps = 3", "max_lamps = 7", "[files.rewired]: Parameter max_lamps cannot be 7"),
        ("seed = 2", "sead = 2", "Did you mean 'seed'"),
        ("seed = 2", "seed = 2.5", "--seed should be a valid integer"),
        ("seed = 2", "style = []", "Unknown style []"),
        ("seed = 2", 'scene = "gone.py"', "does not exist"),
        ("seed = 2", "seed = ", "line 10"),
        ("n = 6", "n = 100_000_000\nsize = 1024", "no room"),
        ("files.rewired", "files.rewird", "Did you mean 'rewired'"),
        ("files.rewired", "file.rewired", "Did you mean 'files'"),
        ("files.rewired", "files.Swing", "Two files"),
        ("files.rewired", 'files."../up"', "cannot be a file's name"),
        ("size = 96", "format_version = 2", "Upgrade dolab"),
        ('"flat"', "“flat”", "curly quotes"),
        (RECIPE, f"```toml\n{RECIPE}```", "leave out any ```"),
        ("scenes/watched", "scenes\\watched", "Write paths with /"),
        (RECIPE, "", "names no files"),
    ],
)
def test_the_whole_recipe_is_checked_before_any_work(cli, recipe, tmp_path, old, new, words):
    recipe.write_text(RECIPE.replace(old, new), encoding="utf-8")
    outcome = cli("generate", recipe, "-o", tmp_path / "out")
    assert outcome.code == 2
    assert words in outcome.err
    assert not list(tmp_path.glob("out/*"))
