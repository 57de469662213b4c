"""Looking into a report's tables and figures."""

from jaxcomm.report.content import spans


def row(table, **keys):
    (found,) = table.tidy[(table.tidy[list(keys)] == list(keys.values())).all(axis=1)].index
    return table.tidy.loc[found]


def shown(table):
    return [
        [" ".join(span.text for span in spans(cell)) for cell in cells]
        for block in table.blocks
        for cells in block
    ]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]
