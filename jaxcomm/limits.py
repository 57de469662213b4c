"""The largest files that are read. Each is checked before any of it is held in memory."""

from zipfile import ZipFile

from jaxcomm.errors import require

MOST_TEXT_BYTES = 2**30
MOST_ARRAY_BYTES = 8 * 2**30


def require_readable_text(size: int) -> None:
    _require_at_most(size, MOST_TEXT_BYTES, "a text file")


def require_readable_archive(archive: ZipFile) -> None:
    """An archive counts as unpacked: `zipfile` never reads more of a member than it declares."""
    size = sum(member.file_size for member in archive.infolist())
    _require_at_most(size, MOST_ARRAY_BYTES, "an unpacked archive")


def _require_at_most(size: int, limit: int, kind: str) -> None:
    require(
        size <= limit,
        f"it takes {size / 2**30:.1f} GiB, and {kind} may take up to {limit // 2**30} GiB",
    )
