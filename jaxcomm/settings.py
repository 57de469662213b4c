"""Every setting of the agents, the channel and the optimiser, in one flat record."""

import dataclasses
import difflib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal, get_args

from jaxcomm.errors import require, require_choice

Family = Literal["gru", "lstm", "transformer"]


def _static(default: Any, low: int | None = None, high: int | None = None) -> Any:
    """A setting that shapes the compiled program."""
    return field(default=default, metadata={"static": True, "range": (low, high)})


def _traced(default: float, low: float, high: float = 1e9) -> Any:
    """A number that the compiled program takes as input, so that each run can have its own."""
    return field(default=default, metadata={"static": False, "range": (low, high)})


@dataclass(frozen=True)
class Settings:
    """How a pair of agents is built and trained. Each game has its own defaults."""

    speaker: Family = _static("gru")
    """The speaker's architecture."""
    listener: Family = _static("gru")
    """The listener's architecture."""
    speaker_width: int = _static(128, 1, 4096)
    """The size of the speaker's state."""
    listener_width: int = _static(128, 1, 4096)
    """The size of the listener's state."""
    embedding_size: int = _static(64, 1, 4096)
    """The size of a recurrent agent's symbol embeddings."""
    speaker_layers: int = _static(2, 1, 24)
    """The depth of the speaker's Transformer stacks."""
    listener_layers: int = _static(2, 1, 24)
    """The depth of the listener's Transformer stacks."""
    heads: int = _static(8, 1, 4096)
    """Attention heads in a Transformer layer."""
    feed_forward: int = _static(200, 1, 16384)
    """The inner width of a Transformer layer's feed-forward pair."""
    dropout: float = _traced(0.0, 0, 0.99)
    """The dropout rate in Transformer layers."""

    vocabulary: int = _static(16, 2, 32767)
    """The number of symbols, EOS (symbol 0) included if there is one."""
    max_length: int = _static(4, 1, 256)
    """The most symbols in a message, not counting EOS."""
    fixed_length: bool = _static(False)
    """There is no EOS: every message has max_length symbols, from 1 to vocabulary."""
    estimator: Literal["soft", "straight_through", "reinforce"] = _static("straight_through")
    """Send Gumbel-softmax symbols, soft or discrete, or sample them and learn by REINFORCE."""
    temperature: float = _traced(1.0, 1e-6)
    """The Gumbel-softmax temperature in the first epoch."""
    temperature_decay: float = _traced(1.0, 1e-6, 1)
    """What the temperature is multiplied by after each epoch."""
    min_temperature: float = _traced(0.5, 1e-6)
    """Where the decay stops."""
    entropy_bonus: float = _traced(0.05, 0)
    """REINFORCE's reward for the speaker's mean entropy over a message, in nats."""

    weighting: Literal["per_game", "batch_mean"] = _static("per_game")
    """Weigh each stopping position by the game's own loss there, or by the batch's mean loss."""
    length_cost: float = _traced(0.0, 0)
    """λ, the cost of one symbol."""
    cost_threshold: float = _traced(math.inf, 0, math.inf)
    """τ: only games whose task loss is below this pay for their symbols (inf: all do)."""
    free_length: float = _traced(0.0, -1)
    """n_min: messages up to this length cost nothing (-1 charges for EOS too)."""
    charge: Literal["excess", "whole"] = _static("excess")
    """A longer message pays for the symbols beyond free_length, or for all of them."""

    learning_rate: float = _traced(1e-3, 0, 1e38)
    """Adam's step size."""
    beta1: float = _traced(0.9, 0, 0.999999)
    """Adam's decay rate for the mean gradient."""
    beta2: float = _traced(0.999, 0, 0.999999)
    """Adam's decay rate for the mean squared gradient."""
    batch_size: int = _static(32, 1, 2**20)
    """Games in a training step."""
    validate_every: int = _static(1, 1, 10**6)
    """Epochs between validations."""
    patience: int = _static(0, 0, 10**6)
    """Stop a run after this many validations without a new best, and keep its best (0: never)."""
    precision: Literal["float32", "tensorfloat32", "bfloat16"] = _static("float32")
    """The precision of matrix products on a GPU or TPU."""
    freeze_speaker: bool = _static(False)
    """Train the listener alone, on the speaker's greedy messages."""

    def updated(self, changes: Mapping[str, Any]) -> "Settings":
        """These settings with some changed, after checking each and their combination."""
        known = {setting.name: setting for setting in dataclasses.fields(self)}
        require_known(changes, known)
        values = dataclasses.asdict(self) | _implied_by(self, changes) | dict(changes)
        result = Settings(**{name: _checked(known[name], values[name]) for name in known})
        _check_combination(result)
        return result


TRACED = tuple(each.name for each in dataclasses.fields(Settings) if not each.metadata["static"])


def require_known(names: Iterable[str], known: Iterable[str]) -> None:
    """Refuse the first name that is not a setting, and suggest the nearest that is."""
    choices = list(known)
    for name in names:
        hint = "".join(
            f"; did you mean {near}?" for near in difflib.get_close_matches(name, choices, 1)
        )
        require(name in choices, f"there is no setting {name!r}{hint}")


def without_effect(settings: Settings, names: Iterable[str]) -> list[str]:
    """For each named setting that the agents and the channel make no use of, a line on why."""
    transformers = [
        agent for agent in ("speaker", "listener") if getattr(settings, agent) == "transformer"
    ]
    recurrent, reinforce = (
        "a recurrent agent has one layer, without dropout",
        settings.estimator == "reinforce",
    )
    rules = [
        ("speaker" not in transformers, ["speaker_layers"], recurrent),
        ("listener" not in transformers, ["listener_layers"], recurrent),
        (not transformers, ["heads", "feed_forward", "dropout"], recurrent),
        (len(transformers) == 2, ["embedding_size"], "a Transformer embeds at its own width"),
        (
            reinforce,
            ["temperature", "temperature_decay", "min_temperature"],
            "the estimator is reinforce",
        ),
        (not reinforce, ["entropy_bonus"], "the estimator is not reinforce"),
        (not settings.length_cost, ["cost_threshold", "free_length", "charge"], "length_cost is 0"),
    ]
    return [
        f"{name} does not affect the agents: {reason}."
        for name in names
        for applies, idle, reason in rules
        if applies and name in idle
    ]


def _implied_by(base: Settings, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A default that a change rules out gives way, so that one flag is enough to make it."""
    implied: dict[str, Any] = {"length_cost": 0.0} if changes.get("fixed_length") else {}
    if changes.get("listener") == "transformer" and base.estimator == "soft":
        implied["estimator"] = "straight_through"
    if changes.get("listener") == "transformer" or changes.get("estimator") == "reinforce":
        implied["weighting"] = "per_game"
    return implied


def _checked(setting: dataclasses.Field, value: Any) -> Any:
    name, kind, (low, high) = setting.name, setting.type, setting.metadata["range"]
    if kind is int or kind is float:
        noun = "a whole number" if kind is int else "a number"
        is_number = isinstance(value, Integral if kind is int else Real) and type(value) is not bool
        require(
            is_number and low <= value <= high,
            f"{name} must be {noun} from {low:g} to {high:g}, not {value!r}",
        )
        return int(value) if kind is int else float(value)
    choices = (False, True) if kind is bool else get_args(kind)
    require_choice(name, value, choices)
    return choices[choices.index(value)]


def _check_combination(settings: Settings) -> None:
    require(
        not (settings.fixed_length and settings.length_cost),
        "with fixed_length no message can be shorter, so length_cost must be 0",
    )
    require(
        settings.listener != "transformer" or settings.estimator != "soft",
        "a transformer listener needs discrete symbols: estimator cannot be soft",
    )
    require(
        settings.weighting == "per_game"
        or (settings.listener != "transformer" and settings.estimator != "reinforce"),
        "weighting batch_mean needs a recurrent listener and a Gumbel-softmax estimator",
    )
    require(
        settings.batch_size * settings.max_length * settings.vocabulary <= 2**28,
        "batch_size × max_length × vocabulary must be at most 2**28",
    )
