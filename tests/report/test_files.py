import base64
import csv
import io
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pandas as pd
import pytest
from report.folders import write_run
from report.tables import legend

import jaxcomm
from jaxcomm.cli import main
from jaxcomm.report.content import Span, Table
from jaxcomm.report.formats import as_csv, as_latex
from jaxcomm.report.reading import read_sources

LABEL = r"=<b>&amp; $\oops{$ 50%_#"

WITHOUT_JAX = """
import sys
sys.modules["jax"] = None
from jaxcomm.cli import main
sys.exit(main(sys.argv[1:]))
"""


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(file.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def values(self, attribute):
        return [found[attribute] for _, found in self.tags if attribute in found]


def files(folder):
    names = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    return set(names) - {".lock"}


def just_begun(path):
    """A folder whose report has no figures, and so is quick to write."""
    write_run(path, finished=False).joinpath("history.csv").unlink()
    return path


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A whole report, made by the command in a process that cannot import JAX."""
    root = tmp_path_factory.mktemp("written")
    arguments = [write_run(root / "run", [0.6]), "--out", root / "out", "--labels", LABEL]
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", WITHOUT_JAX, "report", *arguments],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == str(root / "out" / "index.html")
    assert "single seed" in done.stderr
    return root / "out"


def test_the_page_holds_its_images_and_links_every_file(written):
    page = Page(written / "index.html")
    links = {link for link in page.values("href") if not link.startswith(("#", "data:"))}
    assert links == files(written) - {"index.html", "jaxcomm-report.json"}
    images = {base64.b64decode(source.split(",")[1]) for source in page.values("src")}
    assert images == {file.read_bytes() for file in written.glob("figures/*.png")}
    assert [file.read_bytes()[:4] for file in written.glob("figures/*.pdf")] == [b"%PDF"] * 9
    assert not any(b"/Type3" in file.read_bytes() for file in written.glob("figures/*.pdf"))
    tables = [tag for tag, _ in page.tags].count("table")
    assert tables == len([*written.glob("tables/*.csv")]) == len([*written.glob("tables/*.tex")])
    assert any("single seed" in text for text in page.texts)


def test_a_label_stays_text_in_every_format(written):
    page = Page(written / "index.html")
    assert LABEL in page.texts and "b" not in dict(page.tags)
    assert set(pd.read_csv(written / "tables" / "results.csv").name) == {f"'{LABEL}"}
    escaped = r"=\textless{}b\textgreater{}\&amp; \$\textbackslash{}oops\{\$ 50\%\_\#"
    assert f"test & {escaped} & 0.200 &" in (written / "tables" / "results.tex").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles_every_table(written, tmp_path):
    inputs = "".join(rf"\input{{{file.as_posix()}}}\par" for file in written.glob("tables/*.tex"))
    (tmp_path / "all.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,xcolor}"
        rf"\begin{{document}}{inputs}\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout


def test_latex_rows_may_start_with_what_would_be_an_option():
    rows = [["* 1", [Span("7", "first")]], ["[a]", "b--c"]]
    lines = as_latex(Table("t", "one\ntwo", pd.DataFrame(), ["x", "y"], [rows])).decode()
    assert lines.startswith("% one two\n")
    assert r"{*} 1 & \textcolor[HTML]{0062B0}{7} \\" + "\n" + r"{[}a] & b-{}-c \\" in lines


def test_csv_guards_text_and_leaves_numbers():
    tidy = pd.DataFrame({"name": ["+a", "-a", "@a", " =a", 'a,"=b"', "007"], "mean": -0.5})
    text = as_csv(Table("t", "", tidy, [], [])).decode()
    _, *rows = csv.reader(io.StringIO(text), quoting=csv.QUOTE_NONNUMERIC)
    assert rows == [[name, -0.5] for name in ["'+a", "'-a", "'@a", "' =a", 'a,"=b"', "007"]]


def test_a_legend_keeps_a_label_that_starts_with_an_underscore(build, tmp_path):
    report = build(write_run(tmp_path / "_run"), write_run(tmp_path / "other"))
    assert legend(report.figures["topsim"]) == ["_run", "other"]


def test_folders_of_one_name_are_told_apart_by_their_parents(tmp_path):
    paths = [just_begun(tmp_path / name) for name in ("a/run", "b/run", "b/new\nline")]
    assert [source.name for source in read_sources(paths)] == ["a/run", "b/run", "new line"]


def test_a_second_report_replaces_the_first_and_spares_other_files(written, tmp_path):
    out, run = shutil.copytree(written, tmp_path / "out"), just_begun(tmp_path / "run")
    (out / "figures" / "mine.png").write_text("mine")
    fresh = jaxcomm.write_report(run, out=tmp_path / "fresh")
    assert jaxcomm.write_report(run, out=out).read_bytes() == fresh.read_bytes()
    assert files(out) == files(fresh.parent) | {"figures/mine.png"}


def test_a_file_added_to_a_report_is_not_overwritten(tmp_path):
    run, out = just_begun(tmp_path / "run"), tmp_path / "out"
    (tmp_path / "search").mkdir()
    record = '{"jaxcomm_format": 1, "search": {"game": "concept"}, "runs": 2}'
    (tmp_path / "search" / "search.json").write_text(record)
    jaxcomm.write_report(tmp_path / "search", out=out)
    (out / "tables" / "seeds.csv").write_text("mine")
    with pytest.raises(jaxcomm.InputError, match=r"seeds\.csv is no part of the report"):
        jaxcomm.write_report(run, out=out)
    assert (out / "tables" / "seeds.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "damage", "cause"),
    [
        ("run --out run", None, "holds other files"),
        ("run --out run/runs.csv", None, "is a file"),
        ("nowhere --out out", None, "there is no folder nowhere"),
        ("run/messages --out out", None, "not a run folder or a search folder"),
        ("run ./run --out out", None, "given twice"),
        ("run --out out --labels a b", None, "one label for each folder, not 2 for 1"),
        ("run run/messages --out out --labels a a", None, "same label"),
        ("run --out out", ("summary.csv", ""), "summary.csv is damaged"),
        ("run --out out", ("runs.csv", "run,epoch,best_epoch,status\n0,x,1,a"), "runs.csv is dam"),
        ("run --out out", ("config.json", '{"jaxcomm_format": 1}'), "has no 'runs'"),
        ("run --out out", ("messages/test.npz", "text"), "test.npz: the archive is damaged"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(
    tmp_path, monkeypatch, capsys, arguments, damage, cause
):
    write_run(tmp_path / "run", [0.6])
    monkeypatch.chdir(tmp_path)
    if damage:
        (tmp_path / "run" / damage[0]).write_text(damage[1])
    before = files(tmp_path)
    assert main(["report", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and files(tmp_path) == before
