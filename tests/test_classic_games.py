"""The referential, attribute-value and Zipf games learn, and their agents answer by hand."""

import jax
import numpy as np
import pytest
from scipy.special import log_softmax
from scipy.stats import chisquare
from sklearn.datasets import load_digits
from support import ROOT, fresh, training_loss

import jaxcomm
from jaxcomm import AttributeValueGame, InputError, ReferentialGame, ZipfGame
from jaxcomm.importing import import_file

NARROW = {"speaker_width": 32, "listener_width": 32}


def summary(run, split):
    return run.summary[run.summary.split == split].set_index("metric").value


@pytest.mark.slow
@pytest.mark.optimised
def test_the_referential_game_is_learned(tmp_path):
    game = ReferentialGame(values=(8, 8), candidates=3)
    run = jaxcomm.train(game, epochs=15, max_length=2, out=tmp_path)
    assert summary(run, "validation").accuracy > 0.9
    agents, games = run.agents(0), game.generate(0)["test"]
    for row in range(5):
        objects = np.column_stack(np.divmod(games["candidates"][row], 8))
        chosen = agents.listen(agents.speak(objects[games["target"][row]]), objects).argmax()
        assert (chosen == games["target"][row]) == run.transcript("test").accuracy[0, row]
    with pytest.raises(InputError, match=r"below \(8, 8\)"):
        agents.speak([8, 0])


@pytest.mark.slow
@pytest.mark.optimised
def test_held_out_digit_images_are_told_apart_with_candidates_from_the_batch(tmp_path):
    digits = load_digits()
    np.savez(tmp_path / "digits.npz", features=digits.images, attributes=digits.target)
    game = ReferentialGame(features=tmp_path / "digits.npz", candidates=5, distractors="batch")
    run = jaxcomm.train(game, epochs=20, out=tmp_path / "run")
    assert summary(run, "test").accuracy > 0.85
    agents = run.agents(0)
    assert agents.listen(agents.speak(3), [0, 1, 3]).shape == (3,)
    with pytest.raises(InputError, match="from 0 to 1796"):
        agents.speak(1797)


@pytest.mark.slow
@pytest.mark.optimised
def test_the_attribute_value_game_is_learned_and_stops(tmp_path):
    game = AttributeValueGame(2, 5, "zero")
    run = jaxcomm.train(game, epochs=300, out=tmp_path, **NARROW)
    assert (summary(run, "train").accuracy, run.runs.status.item()) == (1, "stopped")
    assert summary(run, "train").length == 3
    agents, known = run.agents(0), run.transcript("train").meanings[0, 0]
    assert np.array_equal(agents.listen(agents.speak(known)).argmax(axis=-1), known)
    # Of an object with the unseen value 0, only the other attribute is asked for.
    for split, first_asked in (("new_value", 1), ("test", 0)):
        games = run.transcript(split)
        right = [
            (agents.listen(agents.speak(each)).argmax(axis=-1) == each)[each >= first_asked]
            for each in games.meanings[0]
        ]
        assert games.accuracy[0].tolist() == [each.all() for each in right]
        assert summary(run, split).attribute_accuracy == pytest.approx(np.mean(right))


@pytest.mark.slow
@pytest.mark.optimised
def test_the_zipf_game_is_learned_and_summarised_by_frequency(tmp_path):
    game = ZipfGame(frequencies=(6, 4, 3, 2), games_per_epoch=2560)
    run = jaxcomm.train(
        game, epochs=100, entropy_bonus=0.5, length_cost=0.05, out=tmp_path, **NARROW
    )
    agents, values = run.agents(0), summary(run, "train")
    said = [agents.speak(number) for number in range(4)]
    assert [agents.listen(message).argmax() for message in said] == [0, 1, 2, 3]
    assert agents.speak(run.transcript().meanings[0, 2]) == said[2]
    assert values.weighted_accuracy == values.accuracy == 1
    assert values.weighted_length == pytest.approx(np.dot([6, 4, 3, 2], [*map(len, said)]) / 15)


def test_zipf_inputs_are_drawn_by_the_power_law():
    game = ZipfGame(inputs=4)
    drawn = game.epoch_order(game.generate(0)["train"], jax.random.key(0))
    assert chisquare(np.bincount(drawn), np.array([12, 6, 4, 3]) / 25 * len(drawn)).pvalue > 1e-4


def test_the_random_split_divides_all_the_objects():
    data = AttributeValueGame(2, 10, held_out=0.29).generate(3)
    train, test = ({*map(tuple, data[split]["meanings"].tolist())} for split in ("train", "test"))
    assert (len(train), len(test), len(train | test)) == (71, 29, 100)


@pytest.mark.parametrize("family", ["rnn", "gru", "lstm", "transformer"])
@pytest.mark.parametrize("game", [ReferentialGame(3), AttributeValueGame(), ZipfGame()], ids=type)
def test_every_family_can_play(game, family):
    trainer, games = (
        jaxcomm.Trainer(game, speaker=family, listener=family),
        game.generate(0)["train"],
    )
    state = jax.eval_shape(trainer.init, 0, games)
    after, logs = jax.eval_shape(trainer.epoch, state, games)
    assert (after, sorted(logs)) == (state, ["accuracy", "length", "loss"])


def test_a_large_vocabulary_is_embedded_as_a_small_one_is():
    listener, net = jaxcomm.RecurrentListener("rnn", 2), jaxcomm.Network(4, 1, 1, 1, None)
    symbols = np.array([[1, 3], [2, 1]])
    large, small = (jaxcomm.Message.without_eos(np.eye(n)[symbols], symbols) for n in (40, 4))
    variables = jax.jit(lambda: listener.init(jax.random.key(0), large, net))()
    cut = jax.tree.map(lambda each: each[:4] if len(each) == 40 else each, variables)
    expected = listener.apply(cut, small, net)
    np.testing.assert_allclose(listener.apply(variables, large, net), expected, atol=1e-6)


def test_lazimpa_averages_the_guesses_and_charges_by_accuracy():
    example = import_file(ROOT / "examples" / "lazimpa.py")
    sizes = {"vocabulary": 3, "max_length": 3, "speaker_width": 8, "listener_width": 8}
    sizes["baseline"] = "none"
    trainer, state, games = fresh(example.ImpatientGame(12), 12, extras=example.laziness, **sizes)
    _, (_, play) = jax.jit(lambda params: training_loss(trainer, params, games))(state.params)
    logits, read = np.asarray(play.output[0]), np.asarray(play.message.length, int) + 1
    assert len({*read}) > 1
    for game, count in enumerate(read):
        guesses = log_softmax(logits[game, :count], axis=-1)
        assert play.score.loss[game] == pytest.approx(-guesses[:, game].mean(), rel=1e-5)
        assert play.score.accuracy[game] == (guesses[-1].argmax() == game)
    nearly_right = play._replace(score=play.score._replace(accuracy=np.arange(100) < 99))
    term, _ = jax.jit(example.laziness)(nearly_right)
    assert term == pytest.approx(0.0636 * read, rel=1e-3)


@pytest.mark.parametrize(
    ("game", "fields", "cause"),
    [
        (AttributeValueGame, {"values": 4, "split": "zero"}, "of 9 objects leaves a split with no"),
        (AttributeValueGame, {"attributes": 7}, "at most 1,048,576 objects"),
        (AttributeValueGame, {"repeats": 0}, "repeats must be a whole number"),
        (ZipfGame, {"inputs": 1}, "at least 2"),
        (ZipfGame, {"frequencies": (3, 0)}, "above 0"),
        (ZipfGame, {"frequencies": (3, 1), "inputs": 5}, "describes 2 inputs"),
        (ZipfGame, {"exponent": np.nan}, "from 0 to 10"),
    ],
)
def test_impossible_games_are_refused(game, fields, cause):
    with pytest.raises(InputError, match=cause):
        game(**fields)
