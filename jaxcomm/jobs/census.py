"""A population's results: every speaker's metrics, every pair's scores, and their summary."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from jaxcomm.games.sampling import Arrays
from jaxcomm.settings import Settings
from jaxcomm.settings.population import Pair
from jaxcomm.trained.members import Members

Splits = dict[str, Arrays]


def census(
    members: Members,
    data: Splits,
    spoken: list[Splits],
    summarise: Callable[[Splits], pd.DataFrame],
) -> tuple[list[Splits], dict[str, pd.DataFrame]]:
    """One run's transcripts and tables, given each speaker's transcripts with one listener."""
    settings, pairs, together = members.settings, [], []
    transcripts: list[Splits] = [{} for _ in spoken]
    for split, games in data.items():
        scores = members.scores(games, settings.all_pairs)
        for speaker, own in enumerate(spoken):
            transcripts[speaker][split] = members.with_all_listeners(speaker, own[split], scores)
        pairs += [
            {"split": split, "speaker": pair[0], "listener": pair[1]}
            | {"relation": relation}
            | {name: values.mean(dtype=float) for name, values in scores[pair].items()}
            for pair, relation in _relations(settings).items()
        ]
        if len(spoken) > 1:
            agreement = members.synchronisation([own[split]["messages"] for own in spoken])
            together.append({"split": split, "metric": "synchronisation", "value": agreement})
    by_speaker = dict(enumerate(map(summarise, transcripts)))
    speakers = pd.concat(by_speaker, names=["speaker"]).reset_index("speaker")
    # A mean of only those speakers for whom a metric is defined would not be the population's.
    values = speakers.groupby(["split", "metric"], sort=False).value
    means = values.mean().where(values.count() == len(spoken), np.nan).reset_index()
    summary = pd.DataFrame([*means.to_dict("records"), *together])
    summary = summary.sort_values("split", key=lambda s: s.map([*data].index), kind="stable")
    tables = {"summary.csv": summary, "speakers.csv": speakers, "pairs.csv": pd.DataFrame(pairs)}
    return transcripts, tables


def _relations(settings: Settings) -> dict[Pair, str]:
    """Whether each pair is a partitioned population's `own`, has `met` otherwise, or is `unmet`."""
    linked = {*settings.linked_pairs}

    def relation(pair: Pair) -> str:
        if settings.pairing == "partitioned" and pair[0] == pair[1]:
            return "own"
        return "met" if pair in linked else "unmet"

    return {pair: relation(pair) for pair in settings.all_pairs}
