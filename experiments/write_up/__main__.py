"""Turn the studies' results into Markdown tables, beside the published values, and a figure.

    python experiments/write_up runs/studies/results
    python experiments/write_up experiments/results --fill README.md docs/reproduction.md

Cells that have not been run are left out.
"""

import re
from pathlib import Path

import bosc
import kobrock
import questions
import tyro
from results import as_markdown, read_results

_PLACE = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def main(folder: tyro.conf.Positional[Path], fill: tuple[Path, ...] = ()) -> None:
    """Print every table, and draw topsim.png in the folder.

    Args:
        folder: The results, with a folder for each cell.
        fill: Instead of printing, put each table after its `<!-- table: NAME -->` in these pages.
    """
    if not (results := read_results(folder)):
        raise SystemExit(f"{folder} holds no cell's results")
    rows = kobrock.tables(results) | bosc.tables(results) | questions.tables(results)
    tables = {name: as_markdown(each) for name, each in rows.items() if each}
    kobrock.topsim_figure(results).savefig(folder / "topsim.png", dpi=130)
    for page in fill:
        text = page.read_text("utf-8")
        if missing := {place[2] for place in _PLACE.finditer(text)} - tables.keys():
            raise SystemExit(f"{folder} has no results for the table {min(missing)} in {page}")
        page.write_text(_PLACE.sub(lambda at: at[1] + tables[at[2]] + at[3], text), "utf-8")
    for name, table in () if fill else tables.items():
        print(f"## {name}\n\n{table}")


tyro.cli(main, description=__doc__)
