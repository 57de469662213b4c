import shutil

from support import ROOT, finish, start

PAGES = ["referential.md", "attribute-value.md", "zipf.md", "classic-studies.md"]


def test_the_classic_games_pages_show_the_committed_results(tmp_path):
    docs = shutil.copytree(ROOT / "docs", tmp_path / "docs")
    results = shutil.copytree(ROOT / "experiments" / "results", tmp_path / "results")
    finish(start(ROOT / "experiments" / "write_up", results, "--fill", *(docs / p for p in PAGES)))
    for page in PAGES:
        text = (ROOT / "docs" / page).read_text("utf-8")
        assert "<!-- table:" in text
        assert (docs / page).read_text("utf-8") == text


def test_a_users_own_runs_are_compared_with_the_stored_runs_of_egg(tmp_path):
    shutil.copytree(ROOT / "experiments/results/zipf-as-in-egg", tmp_path / "zipf-as-in-egg")
    title, table = finish(start(ROOT / "experiments" / "write_up", tmp_path)).split("\n\n", 1)
    assert title == "## zipf-beside-egg"
    assert "| Accuracy |" in table
    assert table.strip() in (ROOT / "docs" / "zipf.md").read_text("utf-8")
    assert not (tmp_path / "topsim.png").exists()
