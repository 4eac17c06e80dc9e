"""Kills, full disks and closed pipes. ELMAN_KILL_RUNS sets the number of kills per verb."""

import os
import random
import signal
import time
from pathlib import Path

import pytest

resource = pytest.importorskip("resource")

OLD = b"what was there before"


@pytest.fixture(params=["annotate", "train"])
def command(request, cli, write_csv, sample, tiny_model_path):
    """Arguments, the output's path, which holds OLD, and what a whole run writes there."""
    if request.param == "annotate":
        write_csv("in.csv", surname=sample[0] * 200)
        output, options = Path("out.csv"), ["-m", tiny_model_path]
    else:
        if pytest.importorskip("torch").cuda.is_available():
            pytest.skip("CUDA does not survive a fork")
        write_csv("in.csv", surname=sample[0][:100], origin=sample[1][:100])
        output, options = Path("out.elman"), ["--epochs", "1", "--threads", "1"]
    arguments = [request.param, "in.csv", "-o", output, *options]
    assert cli(*arguments).status == 0
    whole = output.read_bytes()
    output.write_bytes(OLD)
    return arguments, output, whole


def list_file_names():
    return {path.name for path in Path().iterdir()}


def test_a_kill_leaves_the_old_file_or_the_whole_new_one(fork, command):
    arguments, output, whole = command
    source, start = Path("in.csv").read_bytes(), time.monotonic()
    assert fork(*arguments).wait().status == 0
    duration, rng = time.monotonic() - start, random.Random(0)
    for _ in range(int(os.environ.get("ELMAN_KILL_RUNS", "2"))):
        output.write_bytes(OLD)
        running = fork(*arguments)
        time.sleep(rng.uniform(0, duration))
        running.close()
        assert output.read_bytes() in (OLD, whole)
        assert Path("in.csv").read_bytes() == source
        for name in list_file_names() - {"in.csv", output.name}:
            assert (name[0], Path(name).suffix) == (".", ".partial")
            Path(name).unlink()


def test_a_full_disk_leaves_the_old_file(fork, command):
    arguments, output, whole = command
    size_limit = len(whole) // 2
    running = fork(
        *arguments,
        before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit)),
    )
    status, _, err = running.wait()
    assert status == 2
    assert err.splitlines()[-1].startswith(f"Error: Cannot write {output}")
    assert (output.read_bytes(), list_file_names()) == (OLD, {"in.csv", output.name})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_removes_the_partial_output(fork, number):
    def reset_handlers():
        signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    Path("out.csv").write_bytes(OLD)
    running = fork(
        *["annotate", "-", "-o", "out.csv"],
        before=reset_handlers,
    )
    running.stdin.write(b"id,surname\n" + b"1,Rossi\n" * 600_000)  # and the pipe stays open
    assert len(list_file_names()) == 2
    running.send(number)
    running.stdin.close()
    assert running.wait() == (128 + number, "", "Using the column 'surname'.\n")
    assert (Path("out.csv").read_bytes(), list_file_names()) == (OLD, {"out.csv"})


def test_sighup_stays_ignored_under_nohup(fork):
    running = fork(
        *["annotate", "-", "-o", "out.csv"],
        before=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
    )
    running.stdin.write(b"id,surname\n" + b"1,Rossi\n" * 600_000)
    running.send(signal.SIGHUP)
    running.stdin.close()
    assert running.wait().status == 0
    assert list_file_names() == {"out.csv"}


@pytest.mark.parametrize("verb", ["annotate", "shares"])
def test_a_private_input_gives_a_private_output(cli, write_csv, verb):
    write_csv("in.csv", surname=["Rossi", "Tanaka"])
    Path("in.csv").chmod(0o600)
    assert cli(verb, "in.csv", "-o", "out.csv").status == 0
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


STDOUT_COMMANDS = [["predict"], ["annotate", "-"], ["evaluate", "-", "--json"]]


@pytest.mark.parametrize("arguments", STDOUT_COMMANDS)
def test_a_closed_pipe_is_quiet(fork, arguments):
    running = fork(*arguments)
    running.stdout.close()
    running.stdin.write(b"surname,origin\nRossi,Italian\n")
    running.stdin.close()
    status, _, err = running.wait()
    assert status == 1
    assert all(line.startswith("Using the column") for line in err.splitlines())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", STDOUT_COMMANDS)
def test_standard_output_on_a_full_disk_is_an_error(fork, arguments):
    running = fork(*arguments, before=lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 1))
    running.stdin.write(b"surname,origin\nRossi,Italian\n")
    running.stdin.close()
    status, _, err = running.wait()
    assert status == 2
    assert err.splitlines()[-1].startswith("Error: Cannot write standard output: No space")
