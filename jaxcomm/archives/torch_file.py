"""Tensors from a file that `torch.save` wrote, without PyTorch and without running its code.

Such a file is a zip archive of one pickle and the tensors' raw bytes. Whatever class or function
the pickle names is answered with an inert stand-in, or is refused.
"""

import pickle
import re
import struct
from collections import OrderedDict
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from zipfile import ZipFile

import numpy as np

from jaxcomm.errors import InputError, require

_STORAGE_TYPES = {
    "DoubleStorage": "f8",
    "FloatStorage": "f4",
    "HalfStorage": "f2",
    "BFloat16Storage": "u2",  # NumPy lacks it: widened to float32 when read
    "LongStorage": "i8",
    "IntStorage": "i4",
    "ShortStorage": "i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "?",
}
_UNREAD_NAMES = re.compile(
    r"(numpy|torch|collections|argparse|_codecs)\..*|(__builtin__|builtins)\."
    r"(list|dict|set|frozenset|bytes|bytearray|int|long|float|complex|x?range|slice)"
)
_DAMAGE = (pickle.PickleError, EOFError, AttributeError, LookupError, TypeError, OverflowError)


@dataclass(frozen=True)
class Tensor:
    """Where a tensor lies in the archive, so that only those that are used get read."""

    storage: Any
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unread:
    """Stands in for a value that is never looked at, such as a NumPy array."""

    def __init__(self, *_: Any) -> None: ...

    __setstate__ = __setitem__ = extend = __init__


class _Unpickler(pickle._Unpickler):
    """The Python unpickler, since a few bytes can make the C one allocate gigabytes."""

    dispatch = pickle._Unpickler.dispatch.copy()
    # A bytearray is read as bytes. Its own loader allocates whatever length the file claims.
    dispatch[pickle.BYTEARRAY8[0]] = dispatch[pickle.BINBYTES8[0]]

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "egg.core.interaction", "Interaction":
                return SimpleNamespace
            case "collections", "OrderedDict" | "defaultdict":
                return lambda *_: OrderedDict()
            case "torch._utils", "_rebuild_tensor_v2":
                # A new function each time, because a pickle can set attributes on what it names.
                return lambda *fields: Tensor(*fields[:4])
            case "torch", _ if name in _STORAGE_TYPES:
                return _STORAGE_TYPES[name]
            case "torch._utils", "_rebuild_parameter" | "_rebuild_parameter_with_state":
                return lambda tensor, *_: tensor
        if _UNREAD_NAMES.fullmatch(f"{module}.{name}"):
            return _Unread
        raise InputError(
            f"its pickle names {f'{module}.{name}'!r}, which is not loaded: only an EGG "
            "Interaction of tensors, written by torch.save, can be read"
        )

    def persistent_load(self, reference: Any) -> Any:
        return reference


def logged_tensors(archive: ZipFile, pickle_name: str) -> dict[str, Tensor]:
    """An EGG log's tensors by name. Those in its dictionaries have names such as `aux.acc`."""
    try:
        with archive.open(pickle_name) as stream:
            log = _Unpickler(stream).load()
    except InputError:
        raise
    except (*_DAMAGE, ValueError, MemoryError, struct.error):
        raise InputError("its pickle is damaged or cut short") from None
    require(isinstance(log, SimpleNamespace), "it is a PyTorch file, not an EGG interaction log")
    fields = dict(vars(log))
    for name, value in vars(log).items():
        if isinstance(value, dict):
            fields |= {f"{name}.{key}": item for key, item in value.items()}
    return {str(name): value for name, value in fields.items() if isinstance(value, Tensor)}


def pickle_name(archive: ZipFile) -> str | None:
    """The archive's pickle, if `torch.save` wrote it."""
    return next((name for name in archive.namelist() if name.endswith("/data.pkl")), None)


def read_tensor(archive: ZipFile, pickle_name: str, tensor: Tensor) -> np.ndarray:
    folder = pickle_name.removesuffix("/data.pkl")
    order = f"{folder}/byteorder"
    require(
        order not in archive.namelist() or archive.read(order) == b"little",
        "its tensors are big-endian, which cannot be read",
    )
    try:
        _, kind, key, *_ = tensor.storage
        if kind not in _STORAGE_TYPES.values():
            raise TypeError(kind)
        stored = np.frombuffer(archive.read(f"{folder}/data/{key}"), f"<{kind}")
        size = stored.itemsize
        strides = [stride * size for stride in tensor.strides]
        # Unlike as_strided, this constructor checks that the view stays inside the buffer.
        array = np.ndarray(tensor.shape, stored.dtype, stored, tensor.offset * size, strides)
    except (*_DAMAGE, ValueError):
        raise InputError("one of its tensors is damaged or cut short") from None
    require(array.size <= stored.size, "one of its tensors is larger than its stored data")
    return (array.astype(np.uint32) << 16).view(np.float32) if kind == "u2" else array
