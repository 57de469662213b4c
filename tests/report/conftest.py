from types import SimpleNamespace

import pytest

from jaxcomm.report.reading import read_sources
from jaxcomm.report.sections import build_sections
from jaxcomm.report.sources import notices


@pytest.fixture(scope="session")
def build():
    """A report's content, without the slow step of drawing its figures."""

    def content(*folders, labels=None):
        sources = read_sources(folders, labels)
        sections = build_sections(sources)
        return SimpleNamespace(
            notices=" ".join(notices(sources)),
            titles=[section.title for section in sections],
            text=" ".join(line for section in sections for line in section.text),
            tables={table.stem: table for section in sections for table in section.tables},
            figures={plot.stem: plot.figure for section in sections for plot in section.plots},
        )

    return content
