"""Interaction logs as EGG saves them, written without EGG or PyTorch."""

import io
import pickle
import sys
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from types import ModuleType
from unittest import mock

import numpy as np


class Storage(list):
    """What the pickle holds in place of a tensor's bytes."""


@dataclass
class Raw:
    """An array that is stored as NumPy's own, and not as a tensor."""

    array: np.ndarray


@dataclass
class Parameter:
    array: np.ndarray


def write_egg_log(path, offset=0, protocol=2, **fields):
    """Write arrays in `torch.save`'s layout, with stand-ins for the classes that it names."""
    names = ("egg", "egg.core", "egg.core.interaction", "torch", "torch._utils")
    modules = {name: ModuleType(name) for name in names}

    def named(module, name):
        setattr(modules[module], name, type(name, (), {"__module__": module}))
        return getattr(modules[module], name)

    interaction = named("egg.core.interaction", "Interaction")
    rebuild = named("torch._utils", "_rebuild_tensor_v2")
    parameter = named("torch._utils", "_rebuild_parameter")
    kinds = {"f": named("torch", "FloatStorage"), "i": named("torch", "LongStorage")}

    stream, storages = io.BytesIO(), []

    class Writer(pickle.Pickler):
        def persistent_id(self, value):
            return tuple(value) if isinstance(value, Storage) else None

        def reducer_override(self, value):
            if isinstance(value, Raw):
                return value.array.__reduce__()
            if isinstance(value, Parameter):
                return parameter, (value.array, True, OrderedDict())
            if not isinstance(value, np.ndarray):
                return NotImplemented
            # Column-major, so that a reader which ignored strides would get it wrong.
            array = np.asfortranarray(value, "<f4" if value.dtype.kind == "f" else "<i8")
            storage = Storage(["storage", kinds[array.dtype.kind], str(len(storages)), "cuda:0"])
            storages.append(array.tobytes("F"))
            strides = tuple(stride // array.itemsize for stride in array.strides)
            return rebuild, (storage, offset, array.shape, strides, False, OrderedDict())

    log = interaction()
    vars(log).update(fields)
    with mock.patch.dict(sys.modules, modules):
        Writer(stream, protocol=protocol).dump(log)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", stream.getvalue())
        for key, data in enumerate(storages):
            archive.writestr(f"archive/data/{key}", data)
    return path
