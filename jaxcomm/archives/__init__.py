"""Opening other programs' files safely. Nothing here knows what the data in them means."""

from jaxcomm.archives.numpy_files import array_names, opened_archive, read_array, read_npy

__all__ = ["array_names", "opened_archive", "read_array", "read_npy"]
