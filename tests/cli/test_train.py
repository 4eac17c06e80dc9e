import json
import os
import signal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import elman
from elman.cli.commands import train
from elman.sklearn import ElmanClassifier

QUICK = ["--epochs", "2", "--threads", "1", "--device", "cpu"]


@pytest.fixture
def table(write_csv, sample):
    return write_csv("in.csv", surname=sample[0][:150], origin=sample[1][:150])


def test_it_saves_the_model_that_the_library_trains(cli, write_csv, sample):
    texts, labels = (part[:200] for part in sample)
    weights, splits = [1, 2.5] * 100, ["train", "train", "train", "val", "test"] * 40
    write_csv("in.csv", surname=texts, homeland=labels, size=weights, Split=splits)
    status, out, err = cli("train", "in.csv", "-o", "m", "--weight", "size", "--seed", "3", *QUICK)
    settings = {"epochs": 2, "threads": 1, "device": "cpu", "seed": 3, "target": "homeland"}
    expected = elman.train(texts, labels, weights=weights, splits=splits, **settings)
    saved = elman.load("m")
    assert (status, out, saved.target) == (0, expected.model.card + "\n", "homeland")
    assert (saved.predict_proba(texts[:9]) == expected.predict_proba(texts[:9])).all()
    assert "40 test rows" in out
    assert "Training, epoch 2 of 2; loss " in err


def test_options_reach_the_model(cli, table, tiny_model_path):
    tuning = ["--from", tiny_model_path, "--remember", "--float32"]
    assert "Fine-tuned" in cli("train", table, "-o", "m", *tuning, *QUICK).out
    model = elman.load("m").model
    assert (model.count_table is not None, model.network.is_quantized) == (True, False)
    assert cli("train", table, "-o", "m", "--recipe", "book", *QUICK).status == 0
    assert elman.load("m").model.network.recipe == "book"


def test_the_output_is_checked_before_training(get_error_message, table, monkeypatch):
    monkeypatch.delattr("elman.training.api.train")
    os.link(table, "linked")
    Path("directory").mkdir()
    for output, cause in [
        ("absent/m", "Create its directory"),
        ("directory", "Cannot write"),
        ("linked", "input"),
        ("-", "file name"),
    ]:
        assert cause in get_error_message("train", table, "-o", output)


def test_identifier_and_constant_labels_are_refused(get_error_message, write_csv, sample, tmp_path):
    write_csv("in.csv", surname=sample[0][:50], id=range(50), kind=["person"] * 50)
    assert "--label" in get_error_message("train", "in.csv", "-o", "m")
    assert "an id" in get_error_message("train", "in.csv", "-o", "m", "--label", "id")
    assert "two labels" in get_error_message("train", "in.csv", "-o", "m", "--label", "kind")
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.fixture
def send_signal(monkeypatch):
    """Return a function that schedules a signal for the start of an epoch."""

    def schedule(number, epoch):
        def note(*messages):
            if messages and messages[0].startswith(f"Training, epoch {epoch}"):
                signal.raise_signal(number)

        monkeypatch.setattr(train, "print_note", note)

    return schedule


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_model_is_saved_beside_an_existing_one(cli, table, send_signal, number):
    handler = signal.getsignal(number)
    send_signal(number, epoch=2)
    Path("m.elman").write_text("finished")
    for name in ("m.interrupted.elman", "m.interrupted-2.elman"):
        assert cli("train", table, "-o", "m.elman", *QUICK).status == 128 + number
        assert "interrupted, kept epoch 1" in elman.load(name).model.card
    assert Path("m.elman").read_text() == "finished"
    assert signal.getsignal(number) is handler


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_first_epoch_interrupt_saves_only_to_a_new_path(cli, table, send_signal, number):
    send_signal(number, epoch=1)
    Path("old").write_text("finished")
    for output in ("old", "new"):
        assert cli("train", table, "-o", output, *QUICK).status == 128 + number
    assert Path("old").read_text() == "finished"
    assert "no epoch finished" in elman.load("new").model.card
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "new", "old"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_model_permissions_are_no_wider_than_the_tables(cli, table):
    Path(table).chmod(0o600)
    cli("train", table, "-o", "m", *QUICK)
    assert Path("m").stat().st_mode & 0o777 == 0o600


def test_table_options_and_reads_names_reach_the_model(cli):
    Path("in.txt").write_text("Rossi!it\nBianchi!it\nNowak!pl\nMazur!pl\n")
    options = ["--no-header", "--separator", "!", "--column", "1", "--label", "2", "--reads-names"]
    assert "on 4 rows" in cli("train", "in.txt", "-o", "m", *options, *QUICK).out
    assert elman.load("m").model.reads_names
    Path("in.csv").write_text("a,b\nname,tag\nRossi,it\nNowak,pl\n")
    options = ["--header-row", "2", "--column", "name", "--label", "tag"]
    assert cli("train", "in.csv", "-o", "m", *options, *QUICK).status == 0
    assert (elman.load("m").target, elman.load("m").model.reads_names) == ("tag", False)


@pytest.mark.parametrize(
    ("pair", "expected"), [((True, False), ["False", "True"]), ((2.0, 10.0), ["10", "2"])]
)
def test_typed_labels_give_the_same_classes_in_every_interface(cli, sample, pair, expected):
    texts, labels = sample[0][:20], list(pair) * 10
    pq.write_table(pa.table({"surname": texts, "label": labels}), "in.parquet")
    assert cli("train", "in.parquet", "-o", "m", *QUICK).status == 0
    assert elman.load("m").classes == expected
    for column in (labels, np.array(labels), pa.array(labels)):
        assert elman.train(texts, column, epochs=1).classes == expected
        assert ElmanClassifier(epochs=1).fit(texts, column).classifier_.classes == expected


def test_fine_tuning_reports_dropped_labels(cli, write_csv):
    names = ["Weber", "Koch", "Braun", "Lange", "Ngata", "Parata", "Waititi", "Pomare"]
    write_csv("in.csv", surname=names, origin=["german"] * 4 + ["Maori"] * 4)
    status, out, _ = cli("train", "in.csv", "-o", "m", "--from", "world", *QUICK)
    assert status == 0
    assert f"lacks {len(elman.load().classes) - 1} of the base model's" in out


def test_preset_size_and_settings_reach_the_model(cli, get_error_message, table):
    options = ["--preset", "fast", "--max-size", "60kB", "--set", "noise=0.05", "--set", "batch=16"]
    assert cli("train", table, "-o", "m", *options).status == 0
    settings = json.loads(elman.load("m").model.settings)
    assert (settings["noise"], settings["batch"], settings["units"]) == (0.05, 16, 32)
    assert Path("m").stat().st_size <= 60_000
    assert "KEY=NUMBER" in get_error_message("train", table, "-o", "m", "--set", "units")
    assert "no setting 'layers'" in get_error_message(
        "train", table, "-o", "m", "--set", "layers=2"
    )
    assert "--max-size must be" in get_error_message(
        "train", table, "-o", "m", "--max-size", "small"
    )


def test_fasttext_file_trains_on_every_label(cli):
    lines = ["__label__it Rossi", "__label__it __label__ch Bianchi", "__label__pl Nowak"]
    Path("in.txt").write_text("\n".join(lines) + "\n")
    assert "on 4 rows in 3 classes" in cli("train", "in.txt", "-o", "m", *QUICK).out
    assert elman.load("m").classes == ["ch", "it", "pl"]


def test_given_column_reaches_the_library(get_error_message, write_csv):
    write_csv("in.csv", surname=["Rossi", "Nowak"], first=["Ada", "Jan"], origin=["it", "pl"])
    options = ["--column", "surname", "--given", "first"]
    assert "Pass --from world" in get_error_message("train", "in.csv", "-o", "m", *options)
