import json


def test_explain_prints_the_library_result(cli, tiny_model, tiny_model_path):
    def run_explain(*arguments):
        return cli("explain", *arguments, "-m", tiny_model_path).out

    expected = tiny_model.explain("De Rossi")
    assert json.loads(run_explain("De Rossi", "--json")) == expected.to_dict()
    lines = run_explain("De Rossi").split("\n")
    assert lines[0].startswith(f"De Rossi: {expected.label} {expected.probability:.1%}")
    assert "".join(line[0] for line in lines[3:11]) == "De␣Rossi"
    assert "\x1b" not in run_explain("Ros\x1bsi")
    assert "unknown_characters" in run_explain("12345")


def test_explain_prints_the_parts_of_a_full_name(cli):
    rows = [line.split() for line in cli("explain", "Kowalski, Jennifer").out.splitlines()]
    assert (rows[3][:3], rows[4][:2]) == (["Jennifer", "given", "name"], ["Kowalski", "surname"])
    assert rows[4][2:5] == [rows[4][2], "Polish", rows[4][2] + ","]
    assert "parsed as" not in cli("explain", "Kowalski").out


def test_explain_with_groups_reports_omitted_labels(cli, write_csv):
    write_csv("groups.csv", label=["Polish", "Czech"], group=["Slavic", "Slavic"])
    _, out, err = cli("explain", "Jan Kowalski", "--groups", "groups.csv", "--json")
    document = json.loads(out)
    assert (document["label"], document["warnings"]) == ("Slavic", err.splitlines())
    assert "'other'" in err
