"""EGG interaction logs, and the concepts and contexts behind those of a concept game."""

from collections.abc import Callable
from pathlib import PurePosixPath
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
from jaxtyping import Int, Shaped

from jaxcomm.corpora.corpus import AUTO, Choices, Corpus, assemble
from jaxcomm.corpora.meanings import decode_one_hot, meaning_arrays
from jaxcomm.corpora.torch_file import Tensor, read_tensor, unpickle
from jaxcomm.errors import InputError, require
from jaxcomm.metrics.coding import UNSPECIFIED
from jaxcomm.metrics.run_axis import looks_one_hot

Array = Shaped[np.ndarray, "game ..."]


def read_interaction(archive: ZipFile, pickle_name: str, choices: Choices) -> Corpus:
    choices.refuse("an EGG log", "symbols", "header", "fixed")
    with archive.open(pickle_name) as stream:
        tensors = _tensors(unpickle(stream))
    names = list(tensors)

    def load(name: str) -> Array:
        array = read_tensor(archive, str(PurePosixPath(pickle_name).parent), tensors[name])
        require(array.ndim and len(array), f"its {name} holds no games")
        return array

    def load_all(chosen: list[str]) -> Array:
        arrays = [load(name) for name in chosen]
        require(len(set(map(len, arrays))) == 1, f"{', '.join(chosen)} differ in their games")
        return np.hstack([array.reshape(len(array), -1) for array in arrays])

    said = choices.pick("messages", names)
    require(len(said) == 1, "the log holds no message: name one tensor with --messages")
    notes: list[str] = []
    messages = _symbols(load(said[0]))
    arrays = {"messages": messages}
    if choices.meanings:
        stored = load_all(choices.pick("meanings", names))
        arrays |= meaning_arrays(stored, choices.one_hot, notes)
    elif choices.meanings is None and "sender_input" in tensors:
        arrays |= _from_sender_input(load, names, choices, notes)
    if "targets" in arrays:
        arrays["uncut_messages"] = messages
    if choices.context:
        arrays["context"] = load_all(choices.pick("context", names)).squeeze()

    eos = choices.eos
    if eos == AUTO and messages.shape[1] == 1:
        eos = None  # a single symbol has no end to mark
    elif eos == AUTO and not messages[:, -1].any():
        eos = 0
        notes.append("EGG appended a 0 to every message, so the first 0 ends it")
    return assemble(arrays, eos, notes)


def _tensors(log: object) -> dict[str, Tensor]:
    """The log's tensors by name, with those in dictionaries as `aux.acc`."""
    if not isinstance(log, SimpleNamespace):
        raise InputError("it is a PyTorch file, but not an EGG interaction log")
    fields = dict(vars(log))
    for name, value in vars(log).items():
        if isinstance(value, dict):
            fields |= {f"{name}.{key}": item for key, item in value.items()}
    return {str(name): value for name, value in fields.items() if isinstance(value, Tensor)}


def _symbols(message: Array) -> Shaped[np.ndarray, "game position"]:
    """A Gumbel-softmax channel logs a vector for each symbol; REINFORCE logs the symbol."""
    require(message.ndim <= 3, f"its messages have shape {message.shape}")
    if message.ndim == 3 or (message.ndim == 2 and looks_one_hot(message)):
        message = message.argmax(-1)
    return message.reshape(len(message), -1)


def _from_sender_input(
    load: Callable[[str], Array], names: list[str], choices: Choices, notes: list[str]
) -> dict[str, Array]:
    shown = load("sender_input")
    if shown.ndim <= 2:
        notes.append("the meanings are sender_input")
        return meaning_arrays(shown, choices.one_hot, notes)

    choices.refuse("a sender_input of several objects, unless --meanings names it", "one_hot")
    objects = decode_one_hot(shown)
    if objects is not None and objects.ndim == 3 and "labels" in names:
        labels = load("labels")
        half_are_targets = labels.shape == objects.shape[:2] and np.all(labels.mean(1) == 0.5)
        if half_are_targets and objects.shape[1] > 2 and (games := _concept_games(objects)):
            notes.append("a concept game: a concept is what the speaker's targets have in common")
            return games
    raise InputError(
        f"its sender_input has shape {list(shown.shape)} and is not a concept game's: name the "
        f"meanings with --meanings (from {', '.join(names)}), or pass --meanings none"
    )


def _concept_games(objects: Int[np.ndarray, "game object attribute"]) -> dict[str, Array] | None:
    targets, distractors = np.split(objects, 2, axis=1)
    fixed = (targets == targets[:, :1]).all(axis=1)
    if not fixed.any(axis=1).all():
        return None
    concepts = np.where(fixed, targets[:, 0], UNSPECIFIED)
    context = (distractors[:, 0] == concepts).sum(axis=1)
    return {"meanings": concepts, "context": context, "targets": targets}
