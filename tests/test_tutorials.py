"""The notebook and the Python page, run as they are written. The notebook downloads ESM-2 150M."""

import re

import nbclient
import nbformat
import numpy as np
from support import ROOT

import fold_jax

PAGE = (ROOT / "docs/python.md").read_text(encoding="utf-8")
FIRST_LINES, FLAX = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def test_the_page_has_every_public_name():
    assert [name for name in fold_jax.__all__ if not re.search(rf"`{name}\b", PAGE)] == []


def test_the_pages_first_lines_name_ubiquitins_fold(capsys):
    exec(FIRST_LINES, {})
    assert capsys.readouterr().out == "('1', 1, 76, 'd.15', 'confident')\n"


def test_the_pages_flax_code_learns_its_folds():
    exec(FLAX, names := {})
    np.testing.assert_array_equal(names["predicted"], names["folds"])
    tetrahedron = np.where(np.eye(4), 1, -1 / 3)
    np.testing.assert_allclose(names["prototypes"] @ names["prototypes"].T, tetrahedron, atol=0.01)


def test_the_notebook_runs_at_a_small_size(labelled, overrides, tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "experiments/colab.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    (settings,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    small = overrides | {"shortcut.dim": 0, "prototypes.steps": 1000}
    settings.source += f"\nDOMAINS, OVERRIDES, BENCHMARKS = {str(labelled)!r}, {small!r}, {{'prototypes': 2}}"
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    assert re.findall(r"\t([a-g]\.\d+)\t", printed) == ["c.47", "d.15", "a.1"]
    assert int(re.search(r"(\d+)% of these domains", printed)[1]) > 75  # chance is 25
    assert re.search(r"prototypes: [\d,]+ steps_per_second", printed)
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 3
