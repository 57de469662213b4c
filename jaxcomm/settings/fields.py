"""How a setting is declared, and how a value for it is checked."""

import dataclasses
import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any, get_args

from jaxcomm.errors import require, require_choice


def static(default: Any, low: int | None = None, high: int | None = None) -> Any:
    """A setting that shapes the compiled program."""
    return dataclasses.field(default=default, metadata={"static": True, "range": (low, high)})


def traced(default: float | None, low: float, high: float = 1e9) -> Any:
    """A number that the compiled program takes as input, so that each run can have its own.

    With a default of None, the program leaves the feature out until a number is given.
    """
    return dataclasses.field(default=default, metadata={"static": False, "range": (low, high)})


def listed(default: Any, read: Callable[[str, Any], Any], static: bool = True) -> Any:
    """A setting that may hold several values. `read(name, value)` checks and tidies them."""
    return dataclasses.field(default=default, metadata={"static": static, "read": read})


def component(default: str | None, built_in: tuple[str, ...] = ()) -> Any:
    """A setting that holds a user's object, or the name of a built-in one."""
    return dataclasses.field(default=default, metadata={"static": True, "built_in": built_in})


class SettingsGroup:
    """The settings of one part of an experiment, with the rules that hold among them.

    A field's default must be how jaxcomm behaved before the field existed, because that is how
    a stored folder without the field is read.
    """

    def implied_by(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults that have to change along with `changes`."""
        return {}

    def check(self) -> None:
        """Refuse a combination of values that cannot work."""

    def unused(self) -> Iterator[tuple[list[str], str]]:
        """The names of settings that have no effect as things stand, with the reason."""
        return iter(())


def checked(setting: dataclasses.Field, value: Any) -> Any:
    """The value in the setting's own type, if it is one that the setting allows."""
    name, kinds = setting.name, get_args(setting.type) or (setting.type,)
    if value is None and setting.default is None:
        return None
    if "read" in setting.metadata:
        return setting.metadata["read"](name, value)
    if int in kinds or float in kinds:
        low, high = setting.metadata["range"]
        return number(name, value, low, high, whole=int in kinds)
    choices = (False, True) if bool in kinds else kinds
    require_choice(name, value, choices)
    return choices[choices.index(value)]


def number(name: str, value: Any, low: float, high: float, whole: bool = False) -> Any:
    """The value as a float, or as an int if it must be whole, provided that it is in range."""
    is_number = isinstance(value, Integral if whole else Real) and type(value) is not bool
    noun = "a whole number" if whole else "a number"
    require(
        is_number and low <= value <= high,
        f"{name} must be {noun} from {low:g} to {high:g}, not {value!r}",
    )
    return int(value) if whole else float(value)


# What EGG calls some of the settings.
_EGG_NAMES = {
    "vocab_size": "vocabulary",
    "max_len": "max_length",
    "n_epochs": "epochs",
    "lr": "learning_rate",
    "random_seed": "first_seed",
    "validation_freq": "validate_every",
    "sender_entropy_coeff": "entropy_bonus",
    **{
        f"{theirs}_{suffix}": ours + ending
        for theirs, ours in (("sender", "speaker"), ("receiver", "listener"))
        for suffix, ending in (
            ("cell", ""),
            ("hidden", "_width"),
            ("emb", "_embedding_size"),
            ("embedding", "_embedding_size"),
            ("lr", "_learning_rate"),
        )
    },
}


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    """The known setting that a user most likely meant."""
    choices = list(known)
    if _EGG_NAMES.get(name) in choices:
        return _EGG_NAMES[name]
    return next(iter(difflib.get_close_matches(name, choices, 1)), None)


def require_known(names: Iterable[str], known: Iterable[str]) -> None:
    """Refuse the first name that is not a setting, and suggest the nearest that is."""
    choices = list(known)
    for name in names:
        near = nearest_name(name, choices)
        hint = f"; did you mean {near}?" if near else ""
        require(name in choices, f"there is no setting {name!r}{hint}")
