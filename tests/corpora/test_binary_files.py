"""EGG logs, NumPy archives and run folders."""

import argparse
import json
import pickle
from collections import defaultdict
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from egg_logs import Parameter, Raw, write_egg_log

from jaxcomm import corpora, metrics
from jaxcomm.cli import main

MEANINGS = np.array([[0, 0], [0, 1], [1, 0], [1, 2]])
MESSAGES = np.array([[1, 3, 0], [1, 4, 0], [2, 3, 0], [2, 0, 0]])


def one_hot(objects, values=3):
    return np.eye(values, dtype=np.float32)[objects].reshape(*np.shape(objects)[:-1], -1)


@pytest.fixture
def egg_log(tmp_path):
    return partial(write_egg_log, tmp_path / "interaction_gpu0")


def test_a_concept_games_log_gives_concepts_and_contexts(egg_log):
    objects = np.array([[[0, 1], [0, 2], [1, 1], [2, 0]], [[2, 1], [2, 1], [2, 0], [0, 1]]])
    labels = np.array([[1.0, 1, 0, 0]] * 2)
    path = egg_log(
        sender_input=one_hot(objects),
        labels=labels,
        message=np.eye(5)[[[1, 0, 4, 0], [3, 2, 1, 0]]],
    )
    corpus = corpora.read(path)
    assert corpus.meanings.tolist() == [[0, -1], [2, 1]]
    assert corpus.arrays["context"].tolist() == [0, 1]
    assert corpus.arrays["targets"].tolist() == objects[:, :2].tolist()
    assert corpus.measure().values["length"] == 2


def test_other_egg_logs(egg_log, refused):
    path = egg_log(sender_input=one_hot(MEANINGS), message=MESSAGES, aux_input={"c": MEANINGS + 1})
    corpus = corpora.read(path)
    assert (corpus.meanings == MEANINGS).all() and (corpus.messages == MESSAGES).all()
    assert (corpora.read(path, meanings="aux_input.c").meanings == MEANINGS + 1).all()

    single = corpora.read(egg_log(sender_input=None, message=np.eye(3)[[0, 2]]))
    assert (single.messages.tolist(), single.eos, single.meanings) == ([[0], [2]], None, None)
    assert "--eos" in refused(egg_log(message=MESSAGES[:, ::-1]))
    assert "--meanings" in refused(egg_log(sender_input=np.ones((4, 2, 3)), message=MESSAGES))


def test_fields_that_are_not_used_may_hold_arrays_and_parameters(egg_log):
    aux = {
        "array": Raw(np.arange(3.0)),
        "objects": Raw(np.array([None, "a"])),
        "scalar": np.float32(2),
        "options": argparse.Namespace(seed=1),
        "lists": defaultdict(list, a=[{1}]),
        "weights": Parameter(MEANINGS + 5),
    }
    path = egg_log(sender_input=MEANINGS, message=MESSAGES, aux=aux)
    assert (corpora.read(path).messages == MESSAGES).all()
    assert (corpora.read(path, meanings="aux.weights").meanings == MEANINGS + 5).all()


@pytest.mark.parametrize("protocol", [2, 5])
def test_plain_python_values_in_a_log_are_passed_over(egg_log, protocol):
    aux = {"seen": frozenset([1]), "rows": range(3), "raw": bytearray(b"a"), "z": 1j}
    path = egg_log(protocol=protocol, message=MESSAGES, aux=aux, counts=defaultdict(int))
    assert (corpora.read(path).messages == MESSAGES).all()


def test_a_numpy_function_in_a_log_is_not_run(egg_log, tmp_path):
    class SavesFile:
        def __reduce__(self):
            return np.save, (str(tmp_path / "made.npy"), [1])

    assert (corpora.read(egg_log(message=MESSAGES, aux=SavesFile())).messages == MESSAGES).all()
    assert not (tmp_path / "made.npy").exists()


def test_an_end_symbol_that_was_shifted_to_1_is_dropped(egg_log, measured):
    path = egg_log(message=np.array([[1, 3, 1], [2, 1, 1], [1, 1, 1]]))
    assert corpora.read(path).messages.tolist() == [[1, 3], [2, 1], [1, 1]]
    assert (measured(path)["length"], measured(path, "--eos", "none")["length"]) == (2, 3)


def test_npy(tmp_path, measured, refused):
    def saved(array):
        np.save(tmp_path / "a.npy", array)
        return tmp_path / "a.npy"

    assert measured(saved(MESSAGES))["length"] == 7 / 4
    assert measured(saved(np.where(MESSAGES, MESSAGES, np.nan)))["length"] == 7 / 4
    assert "goes on after a NaN" in refused(saved([[np.nan, 1]]))
    assert "pickled" in refused(saved(np.array([[1], [1, 2]], object)))
    assert "--by does not apply" in refused(saved(MESSAGES), "--by", "chain")


def test_broken_egg_logs(egg_log, refused):
    assert "3 meanings but 4" in refused(egg_log(sender_input=MEANINGS[:3], message=MESSAGES))
    assert "damaged" in refused(egg_log(offset=1, message=MESSAGES))
    path = egg_log(message=MESSAGES)
    path.write_bytes(path.read_bytes()[:-30])
    assert "cut short" in refused(path)


def test_a_pickle_that_names_another_class_is_not_run(egg_log, refused, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return type(tmp_path).mkdir, (tmp_path / "made",)

    assert "'fractions.Fraction'" in refused(egg_log(message=MESSAGES, aux=Fraction(1, 2)))
    (tmp_path / "bare.pkl").write_bytes(pickle.dumps(MakesFolder()))
    assert "which is not loaded" in refused(tmp_path / "bare.pkl")
    assert not (tmp_path / "made").exists()


def test_npz(tmp_path, measured, refused):
    def saved(**arrays):
        np.savez(tmp_path / "a.npz", **arrays)
        return tmp_path / "a.npz"

    topsim = metrics.topsim(MEANINGS, MESSAGES)
    assert measured(saved(meanings=MEANINGS, messages=MESSAGES))["topsim"] == topsim
    assert measured(saved(meanings=MEANINGS, messages=np.eye(5)[MESSAGES]))["topsim"] == topsim
    assert measured(saved(meanings=MEANINGS, messages=[MESSAGES] * 2))["topsim"] == [topsim] * 2
    path = saved(a=MEANINGS[:, 0], b=["x", "y", "x", "z"], said=["ac", "ad", "bc", "b"])
    assert measured(path, "--messages", "said", "--meanings", "a", "b")["topsim"] == topsim
    assert "--messages" in refused(path)
    assert "3 meanings but 4" in refused(saved(meanings=MEANINGS[:3], messages=MESSAGES))
    assert "pickled" in refused(saved(messages=np.array([[1], [1, 2]], object)))


def test_one_hot_meanings_are_decoded_in_every_kind_of_file(tmp_path, egg_log, measured, refused):
    grid = np.indices((3, 3)).reshape(2, -1).T
    bits, messages = one_hot(grid), grid + 1
    np.savez(tmp_path / "a.npz", meanings=bits, messages=messages)
    np.savetxt(tmp_path / "a.csv", np.hstack([bits, messages]), "%d", ",")
    columns = ["--no-header", "--meanings", *"123456", "--messages", "7", "8"]
    for file in (
        [tmp_path / "a.npz"],
        [tmp_path / "a.csv", *columns],
        [egg_log(sender_input=bits, message=messages)],
    ):
        assert measured(*file)["posdis"] == pytest.approx(1)
        # An attribute's three bits are equally informative, which leaves no gap.
        assert measured(*file, "--one-hot", "none")["posdis"] == pytest.approx(0)
        assert "--one-hot none" in refused(*file, "--distance", "cosine")
        assert "at most one 1 in each 2" in refused(*file, "--one-hot", "2")
        assert "from 2 up" in refused(*file, "--one-hot", "0")


def test_an_archives_lengths_cut_its_messages(tmp_path, measured, refused):
    def saved(messages, lengths):
        np.savez(tmp_path / "a.npz", messages=messages, lengths=lengths)
        return tmp_path / "a.npz"

    messages = [[1, 0, 7], [1, 2, 3], [1, 9, 9]]
    assert corpora.read(saved(messages, [1, 3, 0])).messages == [(1,), (1, 2, 3), ()]
    assert corpora.read(saved(["abc", "de"], [1, 2])).messages == [("a",), ("d", "e")]
    assert measured(saved([messages] * 2, [[1, 3, 2], [1, 1, 1]]))["length"] == [2, 1]
    assert "one length for each message" in refused(saved(messages, [1, 3]))
    for wrong in (4, -1, 1.5):
        assert "whole numbers from 0" in refused(saved(messages, [1, 3, wrong]))


@pytest.fixture
def run_folder(tmp_path):
    """Three runs whose test messages have lengths 1, 2 and 3. The last has diverged."""
    game = {"name": "concept", "settings": {}, "meaning_distance": "hausdorff"}
    config = {"jaxcomm_format": 1, "game": game, "settings": {}, "finished": True, "runs": [{}] * 3}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "runs.csv").write_text(
        "run,seed,epoch,best_epoch,status\n0,5,9,9,finished\n1,6,9,9,stopped\n2,7,3,3,diverged\n"
    )
    (tmp_path / "messages").mkdir()
    meanings = np.stack([[[0, -1], [0, 1], [-1, 0], [1, 0]]] * 3)
    test = (
        np.stack([[[1, 3, 1], [1, 4, 1], [2, 3, 1], [2, 3, 1]]] * 3) * np.tri(3, dtype=int)[:, None]
    )
    for split, messages in {"train": np.stack([MESSAGES] * 3), "test": test}.items():
        np.savez(tmp_path / "messages" / f"{split}.npz", messages=messages, meanings=meanings)
    return tmp_path


def test_a_run_folder_gives_a_value_a_run_by_its_own_conventions(run_folder, measured, refused):
    values = measured(run_folder)
    assert (values["seed"], values["status"][2]) == ([5, 6, 7], "diverged")
    assert (values["length"], values["reuse"]) == ([1, 2, None], [0.5, 1, None])
    meanings = corpora.read(run_folder).meanings[0]
    topsim = metrics.topsim(meanings, MESSAGES, distance="hausdorff")
    assert topsim != metrics.topsim(meanings, MESSAGES)
    assert measured(run_folder, "--split", "train")["topsim"] == [topsim, topsim, None]
    assert "choose from train, test" in refused(run_folder, "--split", "dev")


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_unfinished_job_is_noted(run_folder):
    config = run_folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"finished": False}))
    assert any("unfinished" in note for note in corpora.read(run_folder).notes)


def test_a_diverged_run_is_named_and_left_out_of_the_mean(run_folder, capsys):
    assert main(["metrics", str(run_folder)]) == 0
    output = capsys.readouterr()
    assert "run 2 (seed 7) diverged" in output.err
    assert ["length", "1.500000", "0.707107", "2"] in map(str.split, output.out.splitlines())


def test_a_run_folders_table_withholds_nmi_where_no_meaning_repeats(run_folder, capsys):
    def nmi():
        assert main(["metrics", str(run_folder)]) == 0
        rows = map(str.split, capsys.readouterr().out.splitlines())
        return next(row[1] for row in rows if row[:1] == ["nmi"])

    assert nmi() == "n/a"
    twice = np.stack([[[1, 2], [1, 2], [2, 1], [2, 1]]] * 3)
    np.savez(run_folder / "messages" / "test.npz", messages=twice, meanings=twice)
    assert float(nmi()) == pytest.approx(1)
