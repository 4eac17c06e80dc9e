import io
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from elman.cli.main import run
from elman.errors import InputWarning

AUTHORS = Path(__file__).parents[2] / "examples" / "authors.csv"


@pytest.fixture
def command(tiny_model_path, tmp_path, monkeypatch, capfd):
    """Run a command in a directory that contains authors.csv, and return its captured output."""
    shutil.copy(AUTHORS, tmp_path)
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        assert run([*arguments, "-m", str(tiny_model_path)]) == status
        return capfd.readouterr()

    return call


@pytest.mark.parametrize("output", ["-", "out.xlsx", "out.parquet"])
def test_the_output_has_the_numbers_that_python_gives(command, tiny_model, output):
    out, _ = command("shares", "authors.csv", "--by", "year", "-o", output)
    readers = {
        "out.xlsx": partial(pd.read_excel, engine="openpyxl"),
        "out.parquet": pd.read_parquet,
    }
    result = readers[output](output) if output in readers else pd.read_csv(io.StringIO(out))
    expected = tiny_model.shares(pd.read_csv(AUTHORS, keep_default_na=False), "surname", by="year")
    pd.testing.assert_frame_equal(
        result.astype({"year": int}), expected, check_dtype=False, atol=1e-6
    )


def test_the_output_is_a_prior(command, tiny_model):
    command("shares", "authors.csv", "-o", "prior.csv")
    out, _ = command("annotate", "authors.csv", "--prior", "prior.csv", "--coverage", "0.9")
    result = pd.read_csv(io.StringIO(out), keep_default_na=False)
    expected = tiny_model.predict(result.surname, prior=pd.read_csv("prior.csv"), coverage=0.9)
    assert result.surname_origin.tolist() == expected.label
    assert result.surname_origin_set.str.split("|").tolist() == expected.sets


def test_the_summary_shows_every_group_as_text(command):
    Path("a.csv").write_text('name,team\nRossi,"a\n[b]"\nWang,\n123,z\n')
    out, err = command("shares", "a.csv", "--by", "team")
    assert out.split("\n")[0].split() == ["team", "origin", "share", "95%", "interval", "names"]
    assert all(part in out for part in ("a\\n[b]", "(blank)", "(none scored)"))
    assert "1 unknown_characters" in err


def test_group_spellings_are_merged_and_reported(command):
    rows = ["Rossi:Sales ", "Wang:sales", "Kaya:Sales", "Smith:Zu\u0308rich", "Lee:Zürich", "Kim: "]
    Path("a.csv").write_text("\n".join(["Staff list", "name:team", *rows]), encoding="utf-8")
    options = ["--by", "team", "--header-row", "2", "--separator", ":", "-o", "-"]
    out, err = command("shares", "a.csv", *options)
    result = pd.read_csv(io.StringIO(out), keep_default_na=False)
    assert result.groupby("team").names.first().to_dict() == {"Sales": 3, "Zürich": 2, " ": 1}
    assert "'Sales' = 'sales' = 'Sales '; 'Zürich' = 'Zu\\u0308rich'" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "decade"], "no column 'decade'"),
        (["--count", "all"], "--count must be one of"),
        (["--plot", "a.png", "--plot-label", "Martian", "-o", "out.csv"], "Martian"),
        (["--plot", "a.bmp"], ".png"),
        (["--plot", "missing/a.png"], "missing/a.png"),
        (["-o", "authors.csv"], "input itself"),
        (["--column", "year", "-o", "out.csv"], "characters that the model was not trained on"),
    ],
)
def test_invalid_options_exit_2_and_write_nothing(command, arguments, message):
    assert message in command("shares", "authors.csv", *arguments, status=2).err
    assert [path.name for path in Path().iterdir()] == ["authors.csv"]
    assert Path("authors.csv").read_bytes() == AUTHORS.read_bytes()


def test_groups_verified_and_plot_options_reach_the_library(command, tiny_model, sample):
    frame = pd.DataFrame({"name": sample[0], "truth": sample[1]}).sample(300, random_state=0)
    frame["truth"] = frame.truth[:100]
    frame.to_csv("a.csv", index=False, sep=";")
    Path("groups.csv").write_text("label,group\nItalian,Romance\nSpanish,Romance\n")
    options = ["--verified", "truth", "--groups", "groups.csv", "--plot", "a.png", "-o", "-"]
    out, err = command("shares", "a.csv", *options, "--plot-label", "Romance")
    with pytest.warns(InputWarning, match="omits"):
        expected = tiny_model.shares(frame, "name", verified="truth", groups="groups.csv")
    result = pd.read_csv(io.StringIO(out))
    pd.testing.assert_frame_equal(result, expected, check_dtype=False, atol=1e-6)
    assert "--groups omits" in err
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_compare_output_equals_python_result(command, tiny_model):
    out, _ = command("compare", "authors.csv", "--by", "year", "--reference", "2022", "-o", "-")
    authors = pd.read_csv(AUTHORS, keep_default_na=False)
    expected = tiny_model.compare(authors, "surname", by="year", reference=2022)
    result = pd.read_csv(io.StringIO(out))
    pd.testing.assert_frame_equal(result, expected, check_dtype=False, atol=1e-6)
    assert result.p_value.tolist() == pytest.approx(expected.p_value.tolist(), rel=1e-9, abs=0)


def test_compare_summary_states_the_correction(command):
    out, err = command("compare", "authors.csv", "--by", "year")
    header, *rows = (line.split() for line in out.splitlines())
    assert header[:4] == ["year", "reference", "origin", "points"]
    assert {row[1] for row in rows} == {"2021"}
    assert f"all {len(rows)} comparisons" in err
    assert "Holm" in err
