"""Reading what earlier formats stored as if it were in today's format."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np


def upgraded_config(config: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no row counts or components, and its runs could start from one speaker only."""
    if config["jaxcomm_format"] > 1:
        return config
    start = {"speaker": config["speaker_digest"]} if "speaker_digest" in config else {}
    return {"rows": {}, "components": {}, "starts": [start] * len(config.get("runs", ()))} | config


def upgraded_checkpoint(tree: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had only parameters, one Adam for both agents, and three logs for each split."""
    if "adam" not in tree:
        return tree

    def variables(params: dict[str, Any]) -> dict[str, Any]:
        return {agent: {"params": own} for agent, own in params.items()}

    def optimizer(agent: str) -> dict[str, np.ndarray]:
        leaves = [adam["count"], *_leaves(adam["mu"][agent]), *_leaves(adam["nu"][agent])]
        return {str(number): leaf for number, leaf in enumerate(leaves)}

    adam, history = tree["adam"], tree["history"]
    measures = ("loss", "accuracy", "length")
    columns = [(split, name) for split in ("train", "validation") for name in measures]
    notes = json.dumps({"columns": columns, "tracked": [[]] * len(history)})
    upgraded = {name: tree[name] for name in ("key", "epoch", "stopped", "diverged")} | {
        "variables": variables(tree["params"]),
        "optimizer": {agent: optimizer(agent) for agent in tree["params"]},
        "step": adam["count"],
        "history": history.reshape(*history.shape[:2], -1),
        "notes": np.frombuffer(notes.encode(), np.uint8),
    }
    if "best" in tree:
        best = dict(tree["best"])
        upgraded["best"] = {"variables": variables(best.pop("params"))} | best
    return upgraded


def upgraded_transcript(arrays: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no `part_size`. It marked entities by the flags `hidden` and `present`."""
    if "part_size" in arrays or not {"meanings", "hidden", "present"} <= arrays.keys():
        return arrays
    meanings, hidden = np.shape(arrays["meanings"]), np.shape(arrays["hidden"])
    # Another game may use these names for something other than a flag for each entity.
    if len(hidden) != len(meanings) or not hidden[-1] or meanings[-1] % hidden[-1]:
        return arrays
    return arrays | {"part_size": np.full(meanings[:-1], meanings[-1] // hidden[-1], np.int16)}


def _leaves(tree: Any) -> Iterator[np.ndarray]:
    """The arrays of nested dictionaries, in the order in which JAX lists them."""
    if isinstance(tree, dict):
        for name in sorted(tree):
            yield from _leaves(tree[name])
    else:
        yield tree
