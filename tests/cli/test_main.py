import hashlib
import json
import os
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest

from elman.cli.console import print_table
from elman.cli.main import app
from elman.model.serialization import save_model


def test_version(cli):
    assert cli("--version")[:2] == (0, f"elman {version('elman')}\n")


@pytest.mark.parametrize("verb", [command.name for command in app.registered_commands])
def test_every_verb_has_help(cli, verb):
    status, out, _ = cli(verb, "--help")
    assert status == 0
    assert out.startswith(f"Usage: elman {verb}")


def test_usage_errors_exit_2(get_error_message):
    assert "--top" in get_error_message("predict", "Rossi", "--top", "0")
    assert "--output" in get_error_message("train", "names.csv")


def test_predict_imports_nothing_heavy_and_prints_utf8_on_any_console():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "elman", "predict", "Nakamoto", "Иванов"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    first, second = (line.split("\t") for line in done.stdout.splitlines())
    assert (first[:2], second[0]) == (["Nakamoto", "Japanese"], "Иванов")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"torch", "pandas", "pyarrow", "rich", "matplotlib", "fastapi"}


def test_info_json(cli, tiny_model, tiny_model_path):
    description = json.loads(cli("info", "-m", tiny_model_path, "--json").out)
    assert (description["target"], description["classes"]) == ("origin", tiny_model.classes)
    assert list(description["prior"].values()) == tiny_model.model.prior.tolist()
    assert (description["card"], description["hidden_units"]) == (tiny_model.model.card, 32)


def test_info_says_whose_known_texts_a_model_holds(cli):
    remembering = Path(__file__).parent.parent / "data" / "format3_known.elman"
    assert "training texts, hashed" in cli("info", "-m", remembering).out
    assert "public names, hashed" in cli("info").out


def test_info_shows_labels_and_card_as_text(cli, tiny_model):
    classes = ("[red]a[/red]\x1b[2J", *tiny_model.classes[1:])
    save_model(replace(tiny_model.model, classes=classes, card="# One\n[/b]\x07"), "m.elman")
    out = cli("info", "-m", "m.elman").out
    assert "[red]a[/red]\\x1b[2J" in out
    assert out.endswith("# One\n[/b]\\x07\n")


def test_a_bad_model_is_named(get_error_message, tmp_path):
    (tmp_path / "notes.elman").write_text("not a model")
    assert "notes.elman" in get_error_message("info", "-m", "notes.elman")
    assert "absent.elman" in get_error_message("predict", "Rossi", "-m", "absent.elman")


def test_tables_line_up_in_any_script(capsys):
    print_table([("王", "1"), ("e\u0301", "22"), ("abc", "3")], align="<>")
    assert capsys.readouterr().out.splitlines() == ["王    1", "e\u0301    22", "abc   3"]


def test_info_identifies_and_cites_the_model(cli, tiny_model_path):
    sha256 = hashlib.sha256(tiny_model_path.read_bytes()).hexdigest()
    description = json.loads(cli("info", "-m", tiny_model_path, "--json").out)
    assert (description["sha256"], description["version"]) == (sha256, version("elman"))
    assert sha256 in cli("info", "-m", tiny_model_path).out
    citation, methods = cli("info", "-m", tiny_model_path, "--cite").out.split("\n\n")
    assert sha256 in citation
    assert f"elman {version('elman')}" in methods
    assert (
        json.loads(cli("info", "-m", tiny_model_path, "--cite", "--json").out)["citation"]
        == citation
    )


def test_info_describes_a_full_name_model(cli):
    assert "Given-name network" in cli("info").out
    assert json.loads(cli("info", "--json").out)["full_names"]["held_out_rows"] > 0
