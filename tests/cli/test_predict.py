import json

import pytest

import elman
from elman.cli.commands import predict
from elman.limits import MAX_ROW_BYTES

TEXTS = ["Rossi", "", "Tanaka", "Rossi", "12345", "x" * 1001, "Müller", "a\u2028b\x0cc"]


def parse_records(finished):
    assert finished.status == 0
    return [json.loads(line) for line in finished.out.split("\n")[:-1]]


def test_json_matches_the_library(cli, tiny_model, tiny_model_path):
    found = parse_records(cli("predict", *TEXTS, "--json", "-m", tiny_model_path))
    result = tiny_model.predict(TEXTS)
    assert [list(each) for each in found] == [["text", "label", "probability", "status"]] * 8
    assert [each["text"] for each in found] == TEXTS
    assert [each["label"] for each in found] == result.label
    assert [each["status"] for each in found] == result.status
    assert found[0]["probability"] == pytest.approx(result.probability[0], abs=1e-6)
    assert found[1]["probability"] is None


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_equal_arguments_however_they_arrive(cli, monkeypatch, ending, encoding):
    monkeypatch.setattr(predict, "_BLOCK_BYTES", 3)
    expected = cli("predict", *TEXTS).out
    assert expected.count("\n") == len(TEXTS)
    for last in ("", ending):
        piped = (ending.join(TEXTS) + last).encode(encoding)
        name = encoding.removesuffix("-sig")
        assert cli("predict", "--encoding", name, stdin=piped).out == expected


def test_plain_output_keeps_to_its_line_and_columns(cli):
    lines = cli("predict", "Nakamoto", "Ros\tsi\n\x1b", "12345", "--top", "2").out.splitlines()
    first, second, third = (line.split("\t") for line in lines)
    assert (first[:2], len(first)) == (["Nakamoto", "Japanese"], 5)
    assert second[0] == "Ros\\tsi\\n\\x1b"
    assert third == ["12345", "(unknown_characters)", ""]


def test_options_work_together(cli, write_csv):
    shares = {"Korean": 3, "English": 1}
    write_csv("prior.csv", label=list(shares), count=list(shares.values()))
    options = "--json --top 2 --level region --coverage 0.9 --prior prior.csv"
    (found,) = parse_records(cli("predict", "Lee", *options.split()))
    result = elman.load().predict("Lee", top=2, level="region", coverage=0.9, prior=shares)
    assert [each["label"] for each in found["top"]] == result.top_labels[0]
    assert found["probability"] == pytest.approx(result.probability[0], abs=1e-6)
    assert found["set"] == result.sets[0]


def test_uncertain_texts_keep_their_probability(cli):
    (found,) = parse_records(cli("predict", "Lee", "--json", "--min-probability", "1"))
    assert (found["label"], found["status"]) == (None, "uncertain")
    assert 0 < found["probability"] < 1


def test_no_input_gives_no_output(cli):
    assert cli("predict", "-") == (0, "", "")


def test_a_file_name_gets_a_hint(cli, write_csv):
    write_csv("names.csv", surname=["Rossi"])
    assert "elman annotate" in cli("predict", "names.csv").err


def test_bad_input_names_its_line(get_error_message):
    assert "Line 2 " in get_error_message("predict", stdin="Rossi\nMüller\n".encode("cp1252"))
    assert "Line 1 " in get_error_message("predict", stdin=b"a" * (MAX_ROW_BYTES + 1))
    assert "no encoding" in get_error_message("predict", "--encoding", "hex")


def test_a_prior_may_come_from_shares(cli, get_error_message, write_csv):
    write_csv("names.csv", surname=["Kim", "Park", "Choi", "Jeong"] * 10, year=[1, 2] * 20)
    assert cli("shares", "names.csv", "-o", "prior.csv").status == 0
    assert cli("predict", "Lee", "--prior", "prior.csv").out.split("\t")[1] == "Korean"
    assert cli("shares", "names.csv", "--by", "year", "-o", "years.csv").status == 0
    assert "several groups" in get_error_message("predict", "Lee", "--prior", "years.csv")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("label,size\nKorean,1\n", "'share'"),
        ("label,share\nKorean,-1\n", "row 2"),
        ("label,share\nMartian,1\n", "'Martian'"),
        ("label,share\n", "not all 0"),
    ],
)
def test_bad_priors(get_error_message, tmp_path, content, cause):
    (tmp_path / "prior.csv").write_text(content)
    assert cause in get_error_message("predict", "Lee", "--prior", "prior.csv")


def test_each_line_is_predicted_before_the_next_arrives(fork):
    command = fork("predict")
    for name in ("Nakamoto", "Kowalski"):
        command.stdin.write(f"{name}\n".encode())
        assert command.stdout.readline().startswith(f"{name}\t")
    command.stdin.close()
    assert command.wait() == (0, "", "")


def test_given_names_pair_with_the_arguments(cli, get_error_message):
    found = parse_records(
        cli("predict", "Lee", "Lee", "--given=Ji-hoon", "--given=Margaret", "--json")
    )
    assert [each["label"] for each in found] == ["Korean", "English"]
    assert "one per surname" in get_error_message("predict", "Lee", "Kim", "--given", "Ji-hoon")
    assert "one per surname" in get_error_message("predict", "--given", "Ji-hoon", stdin=b"Lee\n")


def test_details_show_the_parse(cli):
    (found,) = parse_records(cli("predict", "Park, Jennifer", "--details", "--json"))
    assert (found["given"], found["surname"], found["known"]) == ("Jennifer", "Park", True)
    cells = cli("predict", "Park Jennifer", "--details", "--name-format=given-first").out.split(
        "\t"
    )
    assert cells[3:5] == ["given=Park", "surname=Jennifer"]


def test_auto_prior_uses_all_lines(cli, monkeypatch, sample):
    monkeypatch.setattr(predict, "_BLOCK_BYTES", 50)
    names = ["Lee", "", *sample[0]]
    expected = elman.load().predict(iter(names), prior="auto")
    for arguments, piped in [(names, ""), ([], "\n".join(names))]:
        found = parse_records(
            cli("predict", *arguments, "--prior=auto", "--json", stdin=piped.encode())
        )
        assert [each["text"] for each in found] == names
        assert found[0]["probability"] == pytest.approx(expected.probability[0], abs=1e-5)


def test_groups_replace_the_labels(cli, write_csv):
    write_csv("groups.csv", label=["Japanese"], group=["Japan"])
    found = parse_records(cli("predict", "Nakamoto", "Rossi", "--groups", "groups.csv", "--json"))
    assert [each["label"] for each in found] == ["Japan", "other"]
