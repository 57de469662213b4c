"""The built-in channel: the probabilities of messages, noise, and what it refuses."""

import itertools

import jax
import numpy as np
import pytest
from scipy import stats
from support import fresh
from tiny import Naming

import jaxcomm
from jaxcomm.channels.estimators import sampled
from jaxcomm.training.programs import jit_for_one_use
from jaxcomm.training.wiring import Wiring


def agents(**changes):
    trainer, state, _ = fresh(Naming(), **changes)
    return jaxcomm.Agents.of(trainer, state)


@pytest.mark.parametrize("fixed_length", [False, True])
def test_the_probabilities_of_all_messages_sum_to_one(fixed_length):
    pair, symbols = agents(vocabulary=3, fixed_length=fixed_length), range(1, 3 + fixed_length)
    lengths = range(int(fixed_length), 4)  # up to one more than the channel takes
    messages = [each for n in lengths for each in itertools.product(symbols, repeat=n)]
    chances = np.exp([pair.log_prob(list(message), meanings=[1]) for message in messages])
    assert chances.sum() == pytest.approx(1, abs=1e-5)
    possible = [len(each) == 2 or (len(each) < 2 and not fixed_length) for each in messages]
    assert np.array_equal(chances > 0, possible)


@pytest.mark.parametrize(("message", "cause"), [([], "empty"), ([1] * 1025, "at most 1024")])
def test_a_message_of_an_impossible_length_is_refused(message, cause):
    with pytest.raises(jaxcomm.InputError, match=cause):
        agents(vocabulary=3, fixed_length=True).listen(message)


def test_many_messages_are_checked_and_read_like_one():
    pair = agents()
    games = {"meanings": np.zeros((2, 1), int)}
    for bad in ([[1, 8], [1, 2]], [[1, -1], [1, 2]], [[1.5, 1], [1, 2]]):
        with pytest.raises(jaxcomm.InputError, match="symbols from 1 to 7"):
            pair.batched.listen(games, bad)
    with pytest.raises(jaxcomm.InputError, match="one row for each game"):
        pair.batched.listen(games, [[1, 2]])
    without_eos = pair.batched.listen(games, [[3, 5], [0, 4]])
    np.testing.assert_allclose(without_eos, [pair.listen([3, 5]), pair.listen([])], atol=1e-6)


@pytest.mark.parametrize("fixed_length", [False, True])
def test_noise_replaces_its_share_of_symbols_evenly_and_spares_eos(fixed_length):
    trainer = jaxcomm.Trainer(Naming(), noise=0.2, vocabulary=5, fixed_length=fixed_length)
    said = np.tile([1, 3, 0], (20_000, 1))
    channel, turn = jaxcomm.SymbolChannel(), trainer.turn(len(said), jax.random.key(0))
    heard = channel.carry(channel.spell(said, turn), turn)
    symbols = np.asarray(heard.symbols)
    assert (symbols[:, :2] != said[:, :2]).mean() == pytest.approx(0.2, abs=0.01)
    assert (symbols[:, :2] > 0).all() and not symbols[:, 2].any()
    replacements = np.bincount(symbols[:, 0])[2:]
    assert len(replacements) == 3 + fixed_length
    assert stats.chisquare(replacements).pvalue > 0.001
    assert np.array_equal(heard.vectors, channel.spell(symbols, turn).vectors)


def test_bfloat16_asks_a_gpu_for_bfloat16(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    wiring = Wiring(Naming(), jaxcomm.Settings(precision="bfloat16"))
    with wiring.precision():
        product = jax.export.export(jax.jit(jax.numpy.dot), platforms=["cuda"])(
            np.eye(2), np.eye(2)
        )
    assert "lhs_precision_type = bf16" in product.mlir_module()


def test_a_symbol_is_chosen_however_the_compiler_rounds_the_logits():
    def logits(sums, bias, rate, update):  # as in a validation just after a step
        return sums + (bias + rate * update)

    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=shape) for shape in [(50, 12, 8), (50, 1, 8), (50, 1, 1), (50, 1, 8)]]
    chosen = jit_for_one_use(lambda *arrays: sampled(logits(*arrays), 0))(*arrays)
    assert np.array_equal(chosen, np.eye(8)[logits(*arrays).argmax(axis=-1)])
