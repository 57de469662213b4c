"""The errors that users are meant to see."""


class InputError(ValueError):
    """A setting, file or folder cannot be used. The message is one line that names the cause."""


def require(condition: object, message: str) -> None:
    """Raise `InputError(message)` unless the condition holds."""
    if not condition:
        raise InputError(message)


class Interrupted(KeyboardInterrupt):
    """A job was asked to stop, and has saved its progress."""

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message)
        self.signal = signal
