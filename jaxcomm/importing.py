"""Running a user's Python file, to get at the game or the component that it defines."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxcomm.errors import InputError, require


def import_file(file: Path) -> ModuleType:
    """Run the file as it is now. Like a script, it can import the modules beside it."""
    require(file.is_file(), f"there is no file {file}")
    spec = importlib.util.spec_from_file_location(f"_jaxcomm_user_{file.stem}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, beside := str(file.absolute().parent))
    try:
        # Python's cached bytecode would miss an edit made within a second of the last import.
        exec(compile(file.read_bytes(), file.absolute(), "exec"), vars(module))
    finally:
        sys.path.remove(beside)
    return module


def named_object(reference: str) -> Any:
    """What `FILE.py:NAME` refers to."""
    file, _, name = reference.rpartition(":")
    module = import_file(Path(file))
    require(hasattr(module, name), f"{file} defines nothing named {name}")
    return getattr(module, name)


def instance_of(kind: type) -> Any:
    """An instance with the class's default values."""
    try:
        return kind()
    except TypeError as error:
        raise InputError(
            f"{error}: give its fields defaults, or make an instance in the file and name that"
        ) from None


def file_of(thing: Any) -> str | None:
    """The file that defines a class or a function, if it has one."""
    file = getattr(sys.modules.get(thing.__module__), "__file__", None)
    return file and str(Path(file).absolute())


def is_built_in(thing: Any) -> bool:
    """Whether an object's class comes with jaxcomm, so that its code cannot change in a process."""
    return type(thing).__module__.startswith("jaxcomm.")
