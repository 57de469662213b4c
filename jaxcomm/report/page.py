"""The HTML page, which needs no other file."""

import base64
from collections.abc import Mapping, Sequence

import jinja2

from jaxcomm.report.content import COLOURS, Section, spans

_MOST_OPEN_ROWS = 30


def as_html(
    names: Sequence[str],
    notices: Sequence[str],
    sections: Sequence[Section],
    files: Mapping[str, bytes],
) -> bytes:
    """The page, with the PNG of each plot taken from `files`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxcomm.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html.jinja").render(
        names=names,
        notices=notices,
        sections=sections,
        colours=COLOURS,
        most_open_rows=_MOST_OPEN_ROWS,
        spans=spans,
        base64=lambda file: base64.b64encode(files[file]).decode(),
    )
    return page.encode()
