"""A user's own game: checking it, training it from its file, and loading it again."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
import pytest
from support import ROOT, TINY, finish, start
from tiny import Naming

import jaxcomm
from jaxcomm.cli import main


@pytest.mark.slow
@pytest.mark.optimised
def test_the_example_game_is_learned(tmp_path):
    output = finish(start(ROOT / "examples" / "own_game.py", tmp_path))
    assert "is called" in output
    assert jaxcomm.load(tmp_path).transcript("train").accuracy.mean(axis=1).min() > 0.95


def test_a_run_loads_without_its_file_and_imports_it_only_when_asked(tmp_path, capsys):
    file, mark, out = (
        Path(shutil.copy(TINY, tmp_path / "my game.py")),
        tmp_path / "mark",
        tmp_path / "run",
    )
    file.write_text(file.read_text() + f"\nopen({str(mark)!r}, 'w').close()\n")
    assert main(["train", str(file), "--things", "3", "--epochs", "2", "--out", str(out)]) == 0
    mark.unlink()
    with pytest.raises(jaxcomm.InputError, match="import_game=True"):
        jaxcomm.load(out).agents(0)
    assert not mark.exists()
    assert jaxcomm.load(out, import_game=True).agents(0).listen([1]).shape == (3,)
    assert mark.exists()
    file.unlink()
    assert jaxcomm.load(out).transcript().meanings.max() == 2
    assert main(["metrics", str(out), "--json"]) == 0
    assert '"nmi"' in capsys.readouterr().out
    assert jaxcomm.load(out, game=Naming(things=3)).agents(0).listen([1]).shape == (3,)
    with pytest.raises(jaxcomm.InputError, match="things = 3, not 4"):
        jaxcomm.load(out, game=Naming())


def test_a_game_file_can_import_its_neighbours_but_not_take_a_settings_name(tmp_path, capsys):
    (tmp_path / "neighbour_of_game.py").write_text("LENGTH = 2")
    text = Path(TINY).read_text().replace("games: int = 40", "max_length: int = LENGTH")
    (tmp_path / "game.py").write_text("from neighbour_of_game import LENGTH\n" + text)
    assert main(["train", str(tmp_path / "game.py"), "--out", str(tmp_path / "run")]) == 2
    assert "field max_length has the name of a jaxcomm setting" in capsys.readouterr().err


def test_training_refuses_a_loss_with_no_gradient(tmp_path):
    with pytest.raises(jaxcomm.InputError, match="no gradient"):
        jaxcomm.train(with_score(jax.lax.stop_gradient), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_hand_written_arrays_are_held_to_the_generated_ones(tmp_path, caplog):
    pair = jaxcomm.train(Naming(), epochs=1, out=tmp_path, dropout=0.5).agents()
    assert "dropout does not affect the agents" in caplog.text
    faults = {
        "from 0 to 3": {"meanings": [4]},
        "shape": {"meanings": [1, 2]},
        "'meaning'": {"meaning": [1]},
    }
    for named, arrays in faults.items():
        with pytest.raises(jaxcomm.InputError, match=named):
            pair.speak(**arrays)


def broken(**methods):
    return dataclass(frozen=True)(type("Broken", (Naming,), methods))()


def with_train(change):
    return broken(generate=lambda self, seed: Naming.generate(self, seed) | {"train": change(seed)})


def with_score(change):
    return broken(score=lambda self, games, output: change(Naming.score(self, games, output)))


@pytest.mark.parametrize(
    ("game", "named"),
    [
        (Naming, "instance of a frozen dataclass"),
        (broken(score=jaxcomm.Game.score), "no score method"),
        (broken(generate=lambda self, seed: {"train": {}}), "splits train, validation and test"),
        (with_train(lambda seed: {"objects": np.zeros((4, 1), int)}), "one named meanings"),
        (with_train(lambda seed: {"meanings": np.zeros((4, 1))}), "whole numbers"),
        (with_train(lambda seed: {"meanings": np.zeros((4 + seed, 1), int)}), "other shapes"),
        (with_train(lambda _: {"meanings": np.random.randint(4, size=(99, 1))}), "same seed"),
        (broken(speaker_tokens=lambda self, games, net: games["meanings"]), "must return Tokens"),
        (with_score(lambda score: score._replace(loss=score.loss.mean())), "for each game"),
        (with_score(lambda score: score._replace(accuracy=score.accuracy + 2)), "outside 0 to 1"),
        (
            with_score(lambda score: score._replace(loss=score.loss.cumsum())),
            "other games in its batch",
        ),
        (with_score(jax.lax.stop_gradient), "has no gradient"),
        (broken(defaults=lambda self: jaxcomm.Settings()), "must be a property"),
        (broken(meaning_distance="euclidian"), "meaning_distance"),
        (
            broken(
                speaker_tokens=lambda self, games, net: Naming.speaker_tokens(
                    self, {"meanings": 0 * games["meanings"]}, net
                )
            ),
            "sees the same",
        ),
    ],
)
def test_check_game_says_what_is_wrong(game, named):
    with pytest.raises(jaxcomm.InputError, match=named):
        jaxcomm.testing.check_game(game)
