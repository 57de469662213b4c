import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats
from support import fresh

from jaxcomm import ConceptGame, DiscriminationGame, Message, Network
from jaxcomm.agents.cells import CellState, lstm
from jaxcomm.agents.layers import summed_rows
from jaxcomm.agents.recurrent import RecurrentListener
from jaxcomm.channels.estimators import sampled
from jaxcomm.randomness import Dropout, gumbel

KEY = jax.random.key(0)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("positions", [1, 3, 9])  # the longest is a loop, and the others unrolled
def test_lstm_listener_follows_the_textbook_equations(positions):
    listener, message = RecurrentListener("lstm", 4), normal(3, positions, 5)
    heard, net = (
        Message.without_eos(message, np.ones((3, positions), int)),
        Network(6, 1, 1, 1, Dropout()),
    )
    readings, variables = jax.jit(lambda: listener.init_with_output(KEY, heard, net))()
    weights = jax.device_get(variables["params"])

    def affine(name, x):
        return x @ weights[name]["W"] + weights[name]["b"]

    h = c = np.zeros((3, 6))
    for t in range(positions):
        gates = affine("input", affine("symbol", message[:, t])) + affine("state", h)
        i, f, g, o = np.split(gates, 4, axis=1)
        c = special.expit(f) * c + special.expit(i) * np.tanh(g)
        h = special.expit(o) * np.tanh(c)
        np.testing.assert_allclose(readings[:, t], h, atol=1e-5)


@pytest.mark.parametrize("scale", [1, 30])  # the larger one saturates most gates
@pytest.mark.parametrize("rows", [(5,), (5, 1)])  # a shared state reads several symbols at once
def test_the_lstms_hand_written_gradient_is_that_of_its_equations(rows, scale):
    def textbook(from_input, from_state, memory):
        i, f, g, o = jnp.split(from_input + from_state, 4, axis=-1)
        memory = jax.nn.sigmoid(f) * memory + jax.nn.sigmoid(i) * jnp.tanh(g)
        return jax.nn.sigmoid(o) * jnp.tanh(memory), memory

    def ours(from_input, from_state, memory):
        return tuple(lstm(from_input, from_state, CellState(memory, memory)))

    def values_and_gradients(cell):
        inputs = scale * normal(1, 5, 12)[0], normal(*rows, 12), normal(*rows, 3)
        outputs, backward = jax.vjp(cell, *inputs)
        return *outputs, *backward(tuple(normal(2, *outputs[0].shape)))

    found, expected = (jax.jit(values_and_gradients, static_argnums=0)(f) for f in (ours, textbook))
    for actual, desired in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual, desired, rtol=1e-4, atol=1e-6)


def test_summed_rows_and_its_gradient_equal_the_one_hot_product():
    sizes, table, pull = (2, 4, 3), normal(9, 5), normal(6, 5)
    values = np.random.default_rng(0).integers(sizes, size=(6, 3))
    one_hot = np.hstack(
        [np.eye(size)[column] for size, column in zip(sizes, values.T, strict=True)]
    )
    result, backward = jax.vjp(lambda table: summed_rows(table, values, sizes), table)
    np.testing.assert_allclose(result, one_hot @ table, atol=1e-6)
    np.testing.assert_allclose(backward(pull)[0], one_hot.T @ pull, atol=1e-5)


def test_gumbel_noise_is_exact_for_every_uniform_number(monkeypatch):
    draws = np.arange(2**23, dtype=np.uint32)
    monkeypatch.setattr("jaxcomm.randomness._bits", lambda seed, shape: jnp.asarray(draws << 9))
    exact = stats.gumbel_r.ppf((draws + 0.5) / len(draws))
    assert np.abs(gumbel(jnp.uint32(0), draws.shape) - exact).max() < 2e-6  # an ulp at 16


def test_gumbel_noise_samples_from_the_softmax():
    noise = np.asarray(gumbel(jnp.uint32(1), (50_000, 4)))
    assert stats.kstest(noise.ravel(), stats.gumbel_r.cdf).pvalue > 0.001
    logits = np.array([0.0, 1.0, -1.0, 2.0])
    counts = np.asarray(sampled(logits, noise)).sum(axis=0, dtype=float)
    assert stats.chisquare(counts, 50_000 * special.softmax(logits)).pvalue > 0.001


def test_dropout_is_unbiased_and_independent_between_games_and_places():
    dropout, ones = Dropout(jnp.float32(0.2), jnp.uint32(5)), jnp.ones((20_000, 4))
    places = [dropout, dropout.at("a"), dropout.at("b"), *map(dropout.at, jnp.arange(2))]
    masks = np.hstack([place(ones) for place in places])
    assert set(np.unique(masks)) == {0, 1.25}
    assert np.abs(masks.mean(axis=0) - 1).max() < 0.015
    assert np.abs(np.corrcoef(masks.T) - np.eye(20)).max() < 0.03
    assert np.array_equal(dropout._replace(rate=jnp.float32(0))(ones), ones)


def assert_uniform(array, bound):
    assert stats.kstest(array.ravel(), stats.uniform(-bound, 2 * bound).cdf).pvalue > 1e-4
    assert np.abs(array).max() <= bound


def test_recurrent_agents_start_as_in_the_paper():
    speaker = fresh(ConceptGame())[1].params["speaker"]
    for part in ("W", "b"):
        assert_uniform(speaker["game"]["targets"][part], 120**-0.5)
        assert_uniform(speaker["agent"]["symbol"][part], 16**-0.5)
        assert_uniform(speaker["agent"]["input"][part], 128**-0.5)
        assert_uniform(speaker["agent"]["state"][part], 128**-0.5)
    assert 0.007 < speaker["agent"]["start"].std() < 0.013


def test_transformers_start_as_in_the_paper():
    params = fresh(DiscriminationGame())[1].params
    speaker, layer = params["speaker"]["agent"], params["speaker"]["agent"]["layer_0"]
    assert_uniform(layer["own"]["qkv"]["W"], (6 / (32 + 96)) ** 0.5)
    assert_uniform(layer["ff2"]["b"], 200**-0.5)
    for zero in (layer["own"]["qkv"]["b"], layer["cross"]["out"]["b"], speaker["start"]):
        assert not zero.any()
    assert speaker["symbol"].var() == pytest.approx(1 / 32, rel=0.15)
    assert params["listener"]["agent"]["symbol"].var() == pytest.approx(1, rel=0.15)
