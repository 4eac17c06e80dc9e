import csv
import multiprocessing
import os
import sys
from typing import NamedTuple

import pytest

from elman.cli import main


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path, tmp_path_factory):
    """Run a command in this process, in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        piped = tmp_path_factory.mktemp("stdin") / "bytes"
        piped.write_bytes(stdin)
        with piped.open(encoding="utf-8") as file, monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", file)
            status = main.run([str(each) for each in arguments])
        return CommandResult(status, *capsys.readouterr())

    return run


@pytest.fixture
def get_error_message(cli):
    """Run a command that must exit 2 with one message and no result, and return the message."""

    def run(*arguments, **options):
        status, out, err = cli(*arguments, **options)
        assert (status, out, err.count("Error: ")) == (2, "", 1)
        return err.partition("Error: ")[2]

    return run


@pytest.fixture
def write_csv(tmp_path):
    def write(name, /, **columns):
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
        return tmp_path / name

    return write


class ForkedCommand:
    """The real `main` in a copy of this process, which saves its imports, on three pipes."""

    def __init__(self, arguments, *, before=None):
        (stdin, feed), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()

        def child():
            for number, descriptor in enumerate((stdin, stdout, stderr)):
                os.dup2(descriptor, number)
            for descriptor in (stdin, feed, out, stdout, err, stderr):
                os.close(descriptor)
            if before:
                before()
            sys.stdin, sys.stdout, sys.stderr = map(os.fdopen, range(3), "rww")
            sys.argv = ["elman", *map(str, arguments)]
            main.main()

        self.process = multiprocessing.get_context("fork").Process(target=child)
        self.process.start()
        for descriptor in (stdin, stdout, stderr):
            os.close(descriptor)
        self.stdin = os.fdopen(feed, "wb", buffering=0)
        self.stdout, self.stderr = (os.fdopen(each, encoding="utf-8") for each in (out, err))

    def send(self, signal):
        os.kill(self.process.pid, signal)

    def wait(self):
        """Only for commands whose output fits in a pipe."""
        self.process.join(120)
        assert self.process.exitcode is not None, "the command hangs"
        out = "" if self.stdout.closed else self.stdout.read()
        return CommandResult(self.process.exitcode, out, self.stderr.read())

    def close(self):
        self.process.kill()
        self.process.join()
        for stream in (self.stdin, self.stdout, self.stderr):
            stream.close()


@pytest.fixture
def fork(monkeypatch, tmp_path):
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    monkeypatch.chdir(tmp_path)
    started = []

    def start(*arguments, **options):
        started.append(ForkedCommand(arguments, **options))
        return started[-1]

    yield start
    for each in started:
        each.close()
