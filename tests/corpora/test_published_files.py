"""Researchers' own files, which are not distributed with the project."""

from pathlib import Path

import pytest

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the researchers' files are not here")

# From EGG and the analysis code of Kobrock et al.
KNOWN = {
    "entropy": 6.529659,
    "nmi": 0.911902,
    "nmi_level_1": 0.915033,
    "nmi_level_2": 0.932262,
    "nmi_level_3": 0.939533,
    "nmi_context_0": 0.930777,
    "nmi_context_1": 0.938120,
    "nmi_context_2": 0.979542,
    "effectiveness": 0.915257,
    "consistency": 0.908572,
    "posdis": 0.038943,
    "bosdis": 0.228499,
    "topsim": 0.402089,
    "kobrock_topsim": 0.371807,
    "distinct_messages": 116,
    "messages_per_concept": 116 / 99,
}


def test_an_egg_log_gives_the_known_values_with_no_flag(measured):
    values = measured(DATA / "interaction_gpu0")
    assert {name: values[name] for name in KNOWN} == pytest.approx(KNOWN, abs=1e-5)
    hausdorff = measured(DATA / "interaction_gpu0", "--distance", "hausdorff")
    assert hausdorff["topsim"] == pytest.approx(0.403529, abs=1e-5)


def test_a_notebooks_export_is_read_given_its_columns(measured):
    flags = ["--messages", "message", "--meanings", "object", "--fixed", "fixed indices"]
    values = measured(DATA / "notebook_export.csv", *flags)
    # One concept, whose four messages occur 100, 60, 40 and 30 times.
    assert values["entropy"] == pytest.approx(1.850347, abs=1e-5)
    assert (values["messages_per_concept"], values["length"], values["topsim"]) == (4, 3, None)
