"""Every command and snippet in the docs, run in order in one folder, with training cut short."""

import re
import shlex
import subprocess
import tarfile

import chex
import jax
import numpy as np
import pytest
from egg_logs import write_egg_log
from support import MADE_UP_ROLES, ROOT, finish, start

import jaxcomm
from jaxcomm.agents.layers import Affine

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# What to add to a command that has one of these words. The last of two flags counts.
FEWER = {
    "--runs": ["--runs=2"],
    "--seeds": ["--seeds=2"],
    "discrimination": [f"--{each}-games=256" for each in ("train", "validation", "test", "ood")],
}
ONE_EPOCH = """
import jaxcomm
def shortened(job):
    return lambda *args, **keywords: job(*args, **keywords | {"epochs": 1})
for name in ("train", "search", "ease_of_learning"):
    setattr(jaxcomm, name, shortened(getattr(jaxcomm, name)))
"""


def write_a_users_files(folder):
    meanings, messages = np.array([[0, 0], [0, 1], [1, 0]]), np.array([[1, 0], [2, 0], [3, 0]])
    write_egg_log(folder / "interaction_gpu0", sender_input=meanings, message=messages)
    example = re.search(r"```csv\n(.*?)```", (ROOT / "docs/files.md").read_text("utf-8"), re.DOTALL)
    (folder / "export.csv").write_text(example[1])
    (folder / "roles.tsv").write_bytes(MADE_UP_ROLES)
    with tarfile.open(folder / "protoroles_eng_pb.tar.gz", "w:gz") as archive:
        archive.add(folder / "roles.tsv", "roles.tsv")
    for name in ("examples", "experiments"):
        (folder / name).symlink_to(ROOT / name)


def shortened(line):
    """A documented command as arguments to Python, or None for what CI does by itself."""
    match shlex.split(line, comments=True):
        case ["make" | "pip", *_]:
            return None
        case ["jaxcomm", "train" | "search" as command, *flags]:
            fewer = [less for word in flags for less in FEWER.get(word, ())]
            return ["-m", "jaxcomm", command, *flags, "--epochs=1", *fewer]
        case ["jaxcomm", *arguments]:
            return ["-m", "jaxcomm", *arguments]
        case ["python", "experiments/write_up", folder]:
            return ["experiments/write_up", folder.replace("s/results", "s/quick/results")]
        case ["python", script, *flags]:
            return [script, *flags, *["--quick"] * script.startswith("experiments")]
    pytest.fail(f"cannot run {line!r}")


@pytest.mark.slow
def test_every_snippet_runs(tmp_path, monkeypatch):
    write_a_users_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    for page in PAGES:
        for language, code in BLOCK.findall(page.read_text("utf-8")):
            if language == "python":
                finish(start("-c", ONE_EPOCH + code))
            elif language == "toml":
                (tmp_path / "space.toml").write_text(code)
            elif language == "bash":  # a batch script, which needs a cluster
                subprocess.run(["bash", "-n"], input=code, text=True, check=True)
            elif language != "csv":
                for command in filter(None, map(shortened, code.splitlines())):
                    finish(start(*command))
    assert (tmp_path / "report" / "index.html").is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_manuals_index_leads_to_every_page():
    index = (ROOT / "docs" / "README.md").read_text("utf-8")
    pages = [*(ROOT / "docs").glob("*.md"), *(ROOT / "docs").glob("*.ipynb")]
    assert [page.name for page in pages if f"({page.name}" not in index] == ["README.md"]


@pytest.mark.slow
def test_the_port_from_egg_takes_the_built_in_games_step():
    blocks = BLOCK.findall((ROOT / "docs" / "egg.md").read_text("utf-8"))
    (code,), port = [code for language, code in blocks if language == "python"], {}
    exec(code.partition("run = jaxcomm.train")[0], port)
    port["linear"] = lambda inputs, size, name: Affine(size, name=name)(inputs)  # to share weights
    built_in = jaxcomm.Trainer(
        jaxcomm.AttributeValueGame(2, 5, "zero", repeats=20),
        speaker_embedding_size=5,
        batch_size=5120,
    )
    ported = jaxcomm.Trainer(port["Compo"](), **port["settings"])
    games, state = built_in.game.generate(0), jax.jit(built_in.init)(0)
    del games["new_value"]
    np.testing.assert_equal(ported.game.generate(0), games)
    ours, theirs = (jax.jit(each.epoch)(state, games["train"]) for each in (ported, built_in))
    # After one step, Adam's state holds the gradient.
    chex.assert_trees_all_close(
        (ours[0].optimizer, ours[1]), (theirs[0].optimizer, theirs[1]), rtol=1e-4, atol=1e-7
    )


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert [name for name in jaxcomm.__all__ if not re.search(rf"`{name}\b", reference)] == []
