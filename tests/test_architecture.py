import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from dolab.evaluators import KIND_FOLDERS

ROOT = Path(__file__).parents[1]
LAYERS = ["core", "scm", "simulators", "datasets", "evaluators", "cli"]
SOURCES = [path for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]


def python(code, cwd):
    return subprocess.run(
        [sys.executable, "-c", code], cwd=cwd, check=True, capture_output=True, text=True
    ).stdout


def imports(path):
    """The source files that this one imports, inside functions and for type checking too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            assert not any(alias.name.split(".")[0] == "dolab" for alias in node.names), path
        elif isinstance(node, ast.ImportFrom) and not node.level:
            assert node.module.split(".")[0] not in ("dolab", *LAYERS), path
        elif isinstance(node, ast.ImportFrom):
            module = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                files = (
                    file
                    for m in (module / alias.name, module)
                    for file in (Path(f"{m}.py"), m / "__init__.py")
                )
                yield next(file for file in files if file.exists())


@pytest.fixture(scope="module")
def graph():
    return {path: set(imports(path)) - {ROOT / "__init__.py"} for path in SOURCES}


def test_imports_point_one_way(graph):
    layer = {path: LAYERS.index(path.relative_to(ROOT).parts[0]) for path in SOURCES}
    edges = [(path, other) for path, others in graph.items() for other in others]
    assert len(edges) > len(SOURCES)
    assert not [(path, other) for path, other in edges if layer[other] > layer[path]]


def test_no_imports_form_a_circle(graph):
    assert len(list(TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_only_a_kind_of_run_knows_its_own_folder(graph):
    def kind(path):
        return next((name for name in KIND_FOLDERS if ROOT / "evaluators" / name in path.parents), None)

    shared = [ROOT / "evaluators" / name for name in ("runs", "report", "study", "tasks", "backends")]
    found = [
        (str(path.relative_to(ROOT)), kind(other))
        for path, others in graph.items()
        for other in others
        if kind(other) and any(folder in path.parents for folder in shared)
    ]
    assert not found


@pytest.mark.parametrize("inside", [True, False])
def test_hugging_faces_datasets_imports_beside_dolab(inside, tmp_path):
    code = "import dolab.datasets.store.pairs, datasets; print(datasets.load_dataset.__module__)"
    assert python(code, ROOT if inside else tmp_path).strip() == "datasets.load"


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["--help"], ["numpy", "torch", "numba", "pybullet", "h5py", "pydantic"]),
        (["info", "FILE"], ["torch", "numba", "pybullet", "scipy"]),
        (["audit", "FILE"], ["torch", "numba", "pybullet"]),
        (["eval", "FILE", "--model", "baseline:oracle", "-o", "run"], ["torch", "numba", "pybullet"]),
        (["export", "FILE", "--format", "png", "-o", "out"], ["torch", "numba", "pybullet"]),
        (["generate", "flow", "-n", "2", "-o", "new.h5"], ["torch"]),
    ],
)
def test_commands_load_only_what_they_need(arguments, heavy, data, tmp_path):
    argv = ["dolab", *(str(data("flow")) if word == "FILE" else word for word in arguments)]
    code = f"""
import sys
from dolab.cli.main import main
sys.argv = {argv!r}
try:
    main()
except SystemExit as stop:
    print(stop.code or 0, [name for name in {heavy!r} if name in sys.modules])
"""
    assert python(code, tmp_path).splitlines()[-1] == "0 []"
