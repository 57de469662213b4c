"""Turn the studies' results into Markdown tables, beside the published values, and a figure.

    python experiments/write_up runs/studies/results
    python experiments/write_up experiments/results --fill README.md docs/*.md

A cell is one condition of a study. Cells that have not been run are left out.
"""

import argparse
import re
from pathlib import Path

import bosc
import classic
import kobrock
import questions
import turnover
from results import as_markdown, read_results

_PLACE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def main(folder: Path, fill: list[Path]) -> None:
    """Print every table, and draw Kobrock et al.'s full cells in the folder's topsim.png."""
    if not (results := read_results(folder)):
        raise SystemExit(
            f"{folder} holds no results. Run a study first. "
            f"A study that was run with --quick keeps its results in {folder.parent}/quick/results."
        )
    rows = kobrock.tables(results) | bosc.tables(results) | questions.tables(results)
    rows |= classic.tables(results) | turnover.tables(results)
    tables = {name: as_markdown(each) for name, each in rows.items() if each}
    if not tables:
        raise SystemExit(f"no table can be made from the cells in {folder}: {', '.join(results)}")
    if any(cell.in_full for cell in kobrock.cells_of(results)):
        kobrock.topsim_figure(results).savefig(folder / "topsim.png", dpi=130)
    for page in fill:
        text = page.read_text("utf-8")
        if missing := {place[2] for place in _PLACE.finditer(text)} - tables.keys():
            raise SystemExit(f"{folder} has no results for the table {min(missing)} in {page}")
        page.write_text(_PLACE.sub(lambda at: at[1] + tables[at[2]] + at[3], text), "utf-8")
    for name, table in () if fill else tables.items():
        print(f"## {name}\n\n{table}")


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("folder", type=Path, help="the results, with a folder for each cell")
parser.add_argument(
    "--fill", type=Path, nargs="*", default=[], help="update the tables in these Markdown pages"
)
main(**vars(parser.parse_args()))
