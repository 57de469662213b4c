"""Deciding which symbol ends a message."""

import re
from itertools import chain

from jaxcomm.corpora.cells import BRACKETED_MARKER, MISSING_MARKS
from jaxcomm.corpora.choices import AUTO, listing
from jaxcomm.errors import InputError, require
from jaxcomm.metrics.coding import Messages, Symbol, code_messages
from jaxcomm.metrics.run_axis import Data, depth

_MARKER = re.compile(rf"{BRACKETED_MARKER}|_*(?:EOS|eos|PAD)_*|{'|'.join(MISSING_MARKS)}")


def end_symbol(messages: Data, eos: Symbol | None, notes: list[str]) -> Symbol | None:
    """The user's `eos`, or else 0 or None where the messages leave no doubt."""
    if depth(messages) == 3:
        messages = list(chain(*messages))
    require(len(messages), "it holds no messages")
    uncut = messages if isinstance(messages, Messages) else code_messages(messages, None)
    codes, symbols = uncut.codes, uncut.symbols
    if eos != AUTO:
        notes += [f"the end symbol {eos!r} never occurs"] * (eos not in (None, 0, *symbols))
        return eos
    if markers := [each for each in symbols if isinstance(each, str) and _MARKER.fullmatch(each)]:
        end = min(markers, key=lambda marker: "pad" in marker.lower())  # padding follows the end
        raise InputError(
            f"the messages hold {listing(markers)}: pass --eos {end!r} if a message ends there, "
            "or --eos none if it is an ordinary symbol"
        )
    require(-1 not in symbols, "the messages hold -1: pass --eos=-1 if it pads them, or --eos none")
    if 0 not in symbols:
        return None
    zero = codes == symbols.index(0) + 1
    goes_on = (zero[:, :-1] & ~zero[:, 1:] & (codes[:, 1:] > 0)).any(axis=1)
    require(
        not goes_on.any(),
        f"other symbols follow a 0, first in message {goes_on.argmax() + 1}: pass --eos 0 if 0 "
        "ends a message, or --eos none if it is an ordinary symbol",
    )
    notes.append("0 is read as the end of a message; --eos none makes it a symbol")
    return 0
