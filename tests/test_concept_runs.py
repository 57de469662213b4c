"""Trained concept agents: hand-written input, and the variants of the game."""

import jax
import numpy as np
import pytest
from scipy import special, stats
from support import ROOT, SMALL_RECURRENT, checkpoint, finish, start

import jaxcomm
from jaxcomm import ConceptGame


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    game, out = ConceptGame(2, (3, 4), "random"), tmp_path_factory.mktemp("concept")
    settings = {
        "learning_rate": 0.01,
        "vocabulary": 5,
        "weighting": "per_game",
    }
    jaxcomm.train(game, seeds=2, epochs=40, out=out, **settings, **SMALL_RECURRENT)
    return jaxcomm.load(out)


def test_loaded_agents_repeat_the_transcript_on_hand_written_games(run):
    pair, test = run.agents(1), run.transcript("test")
    games = pair.games("test")
    for index in range(5):
        targets, distractors = np.split(games["speaker_objects"][index], 2)
        assert np.array_equal(targets, test.targets[1, index])
        said = pair.speak(targets.tolist(), distractors.tolist())
        assert said == test.messages[1, index, : int(test.length[1, index])].tolist()
        scores = pair.listen(said, games["listener_objects"][index].tolist())
        assert np.mean((scores > 0) == games["labels"][index]) == pytest.approx(
            test.accuracy[1, index]
        )


def test_stored_concatenation_scores_are_the_agents_own(run):
    test = run.transcript("test")
    seed, case = np.argwhere(np.isfinite(test.concat_loss[..., 0]))[-1]
    pair, index = run.agents(seed), test.concat_game[seed, case]
    games = pair.games("test")
    for order, message in enumerate(test.concat_messages[seed, case]):
        scores = pair.listen(message, games["listener_objects"][index])
        loss = np.logaddexp(0, np.where(games["labels"][index], -scores, scores)).mean()
        assert test.concat_loss[seed, case, order] == pytest.approx(loss, rel=1e-4)
        log_prob = pair.log_prob(message, *np.split(games["speaker_objects"][index], 2))
        if np.count_nonzero(message) < 2:  # otherwise Bosc's convention has an EOS to charge for
            assert test.concat_log_prob[seed, case, order] == pytest.approx(log_prob, rel=1e-4)
        else:
            one = {name: array[index][None] for name, array in games.items()}
            (rated,) = pair.batched.rate(one, message[None])[1]
            assert test.concat_log_prob[seed, case, order] == pytest.approx(rated, rel=1e-4)
    assert {"concatenability_listener", "kobrock_nmi", "kobrock_topsim"} <= {*run.summary.metric}


def test_only_training_messages_are_noisy_in_the_published_protocol(run):
    for split, noisy in (("train", True), ("validation", False)):
        said = run.transcript(split)
        assert (said.uncut_messages[..., 0] != said.messages[..., 0]).any() == noisy


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda pair: pair.listen([5], [[0, 0]]), "symbols from 1 to 4"),
        (lambda pair: pair.listen([1], [[3, 0]]), "objects must"),
        (lambda pair: pair.listen([1], [[0, 0], [1]]), "objects must"),
        (lambda pair: pair.speak([[0, 0], [1]], [[1, 1]]), "targets must"),
        (lambda pair: pair.speak([[0, 0]]), "either targets and distractors"),
        (lambda pair: pair.speak(concept=[-1, -1]), "at least one attribute"),
    ],
)
def test_impossible_hand_written_input_is_refused(call, named, run):
    with pytest.raises(jaxcomm.InputError, match=named):
        call(run.agents(0))


@pytest.mark.parametrize("cost", [0.01, 3.0])
def test_the_pragmatic_speaker_equals_a_brute_force_search(cost, run):
    pair, chosen = run.agents(1), jaxcomm.pragmatic_transcript(run, "test", cost)
    games = pair.games("test")
    known = {tuple(message[message > 0]) for message in run.transcript("train").messages[1]}
    assert len(set(map(len, known))) > 1
    for index, objects in enumerate(games["speaker_objects"][:25]):

        def preference(message, objects=objects):
            scores = pair.listen(list(message), objects)
            return (
                cost * len(message) - scores[:10].mean() + scores[10:].mean(),
                len(message),
                message,
            )

        best = min(known, key=preference)
        assert tuple(chosen.messages[1, index, : int(chosen.length[1, index])]) == best
        right = (pair.listen(list(best), games["listener_objects"][index]) > 0) == games["labels"][
            index
        ]
        assert chosen.accuracy[1, index] == pytest.approx(right.mean())


def test_causal_influence_equals_a_sum_over_every_message(run):
    pair, expected = run.agents(1), []
    games, symbols = pair.games("validation"), range(1, 5)
    every = [[], *([a] for a in symbols), *([a, b] for a in symbols for b in symbols)]
    for seen, objects in zip(games["speaker_objects"][:3], games["listener_objects"], strict=False):
        said = np.exp([pair.log_prob(message, *np.split(seen, 2)) for message in every])
        yes = special.expit([pair.listen(message, objects).astype(float) for message in every])
        heard = np.stack([yes, 1 - yes], axis=-1)
        expected.append(said @ stats.entropy(heard, np.tensordot(said, heard, 1), axis=-1).mean(1))
    assert np.mean(expected) > 1e-3
    assert jaxcomm.causal_influence(run, games=3)[1] == pytest.approx(np.mean(expected), rel=1e-3)
    with pytest.warns(jaxcomm.metrics.MetricWarning, match="hold only"):
        assert np.isnan(jaxcomm.causal_influence(pair, games=20, messages=1))


@pytest.mark.slow
def test_fresh_listeners_learn_from_a_frozen_speaker(run, tmp_path):
    teacher = run.agents(1)
    pupils = jaxcomm.ease_of_learning(teacher, seeds=2, epochs=25, listener="lstm", out=tmp_path)
    frozen = checkpoint(tmp_path)["variables"]["speaker"]["params"]
    jax.tree.map(
        lambda ours, taught: np.testing.assert_array_equal(ours[1], taught),
        frozen,
        teacher.params["speaker"],
    )
    assert (pupils.transcript().messages == run.transcript().messages[1]).all()
    curves = pupils.history.query("split == 'validation'").pivot(index="epoch", columns="run")
    assert (curves.accuracy.iloc[-1] > curves.accuracy.iloc[0] + 0.1).all()
    assert curves.loss.iloc[0].nunique() == 2
    with pytest.raises(jaxcomm.InputError, match="vocabulary belongs to the frozen speaker"):
        jaxcomm.ease_of_learning(teacher, vocabulary=9, out=tmp_path / "refused")


def test_the_analysis_example_runs(run):
    assert "the listener picks" in finish(start(ROOT / "examples" / "analyse_run.py", run.path))
