"""Making sure that a job writes to its own folder only, and is the only one that does."""

import errno
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from jaxcomm.errors import InputError, require
from jaxcomm.store.writing import PARTIAL

_LOCK, _LEASE = ".lock", ".lease"
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
LEASE_SECONDS = 60.0


def require_ours(folder: Path, marker: str) -> None:
    """Refuse a folder that has files in it, unless the `marker` file shows that they are ours."""
    require(not folder.is_file(), f"{folder} is a file, not a folder")
    names = {each.name for each in folder.glob("*") if not each.name.startswith((_LOCK, _LEASE))}
    require(
        marker in names or not names - {marker + PARTIAL},
        f"{folder} holds other files, and no {marker}: choose a new or empty folder",
    )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create the folder and be its only writer. The lock ends with the process, however it ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(_acquired(folder))
        except filelock.Timeout:
            raise InputError(f"another job is running in {folder}") from None
        yield


def remove(folder: Path, patterns: Iterable[str]) -> None:
    """Delete what matches the patterns, and leave any files of the user's own."""
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _acquired(folder: Path) -> filelock.AcquireReturnProxy:
    try:
        return filelock.FileLock(folder / _LOCK, fallback_to_soft=False).acquire(blocking=False)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
    # Some clusters' file systems have no locks. There a job renews a lease while it lives, and the
    # next one takes over a lease that it has seen go stale.
    lease = filelock.SoftFileLease(folder / _LEASE, lease_duration=LEASE_SECONDS)
    return lease.acquire(timeout=1.5 * LEASE_SECONDS)
