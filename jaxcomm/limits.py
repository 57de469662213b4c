"""The largest files that are read. Each is checked before any of it is held in memory."""

from jaxcomm.errors import require

MOST_TEXT_BYTES = 2**30
MOST_DOCUMENT_BYTES = 2**28  # .json and .xlsx, whose parsers build an object for every value
MOST_LINES = 20_000_000  # each takes memory, however short it is
MOST_ARRAY_BYTES = 8 * 2**30


def require_size(size: int, limit: float, kind: str) -> None:
    require(
        size <= limit,
        f"it takes {size / 2**30:.1f} GiB, and {kind} may take up to {limit / 2**30:g} GiB",
    )


def require_readable_text(size: int) -> None:
    require_size(size, MOST_TEXT_BYTES, "a text file")
