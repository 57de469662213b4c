"""Reading what earlier formats stored as if it were in today's format."""

from typing import Any

import numpy as np


def upgraded_transcript(arrays: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no `part_size`. It marked entities by the flags `hidden` and `present`."""
    if "part_size" in arrays or not {"meanings", "hidden", "present"} <= arrays.keys():
        return arrays
    meanings, hidden = np.shape(arrays["meanings"]), np.shape(arrays["hidden"])
    # Another game may use these names for something other than a flag for each entity.
    if len(hidden) != len(meanings) or not hidden[-1] or meanings[-1] % hidden[-1]:
        return arrays
    return arrays | {"part_size": np.full(meanings[:-1], meanings[-1] // hidden[-1], np.int16)}
