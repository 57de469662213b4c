"""The errors that users are meant to see."""

from numbers import Integral


class InputError(ValueError):
    """A setting, file or folder cannot be used. The message is one line that names the cause."""


def require(condition: object, message: str) -> None:
    """Raise `InputError(message)` unless the condition holds."""
    if not condition:
        raise InputError(message)


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse a setting that is not a whole number of at least `least`."""
    require(
        isinstance(value, Integral) and int(value) >= least,
        f"{name} must be a whole number of at least {least}, not {value!r}",
    )


def require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse a setting that is not one of the choices."""
    require(
        value in choices, f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}"
    )


class Interrupted(KeyboardInterrupt):
    """A job was asked to stop, and has saved its progress."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal
