"""The tutorial, as it is stored and as a real Jupyter kernel runs it."""

import re

import nbformat
import pytest
from nbclient import NotebookClient
from support import ROOT

TUTORIAL = ROOT / "docs" / "tutorial.ipynb"


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def printed(notebook):
    return "".join(output.get("text", "") for output in outputs(notebook))


def test_the_stored_tutorial_is_clean_and_its_links_lead_somewhere():
    notebook = nbformat.read(TUTORIAL, 4)
    assert "accuracy" in printed(notebook)
    assert not re.search(r"\x1b|(?<!\w)/\w+/", printed(notebook))  # terminal codes, or a full path
    links = re.findall(r"\]\(([^)#]+)", "".join(cell.source for cell in notebook.cells))
    assert links and [link for link in links if not (TUTORIAL.parent / link).exists()] == []


@pytest.mark.slow
@pytest.mark.optimised
def test_the_tutorial_runs(tmp_path):
    notebook = nbformat.read(TUTORIAL, 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert "Warning" not in printed(notebook)
    assert "epoch 30  train accuracy" in printed(notebook) and "\x1b" not in printed(notebook)
    accuracy = re.search(r"trained clean, playing with noise 0.0: accuracy (.*)", printed(notebook))
    assert float(accuracy[1]) > 0.8  # chance is 1/16
    assert sum("image/png" in output.get("data", ()) for output in outputs(notebook)) == 2
    assert (tmp_path / "noise.pdf").read_bytes().startswith(b"%PDF")
