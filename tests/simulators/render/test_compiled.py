import os
import runpy
import subprocess
import sys

import pytest

SOURCE = """from dolab.simulators.render.compiled import entry

@entry
def tripled(x):
    return 3 * x
"""


@pytest.mark.parametrize("kind", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-300] + bytes(200) + data[-100:]])
def test_a_damaged_cache_is_compiled_again_and_replaced(tmp_path, monkeypatch, kind, damage):
    def hits():
        tripled = runpy.run_path(str(tmp_path / "kernel.py"), run_name="__main__")["tripled"]
        assert tripled(5) == 15
        return sum(tripled.stats.cache_hits.values())

    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    (tmp_path / "kernel.py").write_text(SOURCE)
    assert (hits(), hits()) == (0, 1)
    (file,) = tmp_path.rglob(f"*.{kind}")
    file.write_bytes(damage(file.read_bytes()))
    assert (hits(), hits()) == (0, 1)


def test_of_processes_that_start_together_one_compiles_and_says_so(tmp_path):
    (tmp_path / "kernel.py").write_text(
        f"{SOURCE}import logging\nlogging.basicConfig(level=20)\ntripled(5)\n"
    )
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": ""}, "stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, tmp_path / "kernel.py"], **options) for _ in range(2)]
    said = "".join(process.communicate()[1] for process in processes)
    assert said.count("Compiling the renderer") == 1 and not any(each.returncode for each in processes), said
