"""Every public function has a docstring with its arguments, and an example that works."""

import doctest
import inspect
import re
import shutil
from operator import attrgetter

import pytest
from support import FORMAT_1, ROOT, finish, start

import jaxcomm
import jaxcomm.report

NAMES = [
    *jaxcomm.__all__,
    *(
        f"{package}.{name}"
        for package in ("metrics", "corpora", "report")
        for name in getattr(jaxcomm, package).__all__
    ),
    "testing.check_game",
    *("Settings.updated", "Run.agents", "Run.evaluate"),
    *(f"Agents.{name}" for name in ("speak", "listen", "log_prob", "evaluate")),
    *(f"Trainer.{name}" for name in ("init", "step", "epoch", "validate")),
]
# The tests of the metrics and the report, and test_job_docstrings.py, run these modules' examples.
RUN_ELSEWHERE = r"jaxcomm\.(metrics|report|jobs|trained\.(folder|strangers|influence))"
RUN_EXAMPLES = """
import doctest, importlib, sys
failed = sum(doctest.testmod(importlib.import_module(name)).failed for name in sys.argv[1:])
print(failed, "failed")
"""


@pytest.mark.parametrize("name", [n for n in NAMES if inspect.isfunction(attrgetter(n)(jaxcomm))])
def test_a_docstring_has_every_argument_and_an_example(name):
    function = attrgetter(name)(jaxcomm)
    text = inspect.getdoc(function)
    section = text.partition("Args:\n")[2].partition("\n\n")[0]
    entries = " ".join(re.findall(r"^    ([\w*][\w*, ]*):", section, re.MULTILINE))
    arguments = inspect.signature(function).parameters.values()
    named = {each.name for each in arguments if each.kind != each.VAR_KEYWORD} - {"self"}
    assert named <= {*re.findall(r"\w+", entries)}
    examples = doctest.DocTestParser().get_examples(text)
    assert any(re.search(rf"\b{function.__name__}[()]", each.source) for each in examples)


@pytest.mark.slow
def test_the_examples_work(tmp_path, monkeypatch):
    """They get a process of their own, because keep_compiled_code changes JAX's settings."""
    files = [file for file in ROOT.glob("jaxcomm/**/*.py") if ">>>" in file.read_text("utf-8")]
    paths = [file.relative_to(ROOT).with_suffix("").parts for file in sorted(files)]
    modules = [".".join(each).removesuffix(".__init__") for each in paths]
    modules = [name for name in modules if not re.match(RUN_ELSEWHERE, name)]
    assert "jaxcomm.training.trainer" in modules
    shutil.copytree(FORMAT_1 / "concept", tmp_path / "runs" / "concept")
    monkeypatch.chdir(tmp_path)
    assert finish(start("-c", RUN_EXAMPLES, *modules)) == "0 failed\n"
