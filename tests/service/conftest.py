import threading
from contextlib import contextmanager
from dataclasses import replace

import httpx
import pytest

from elman.classifier import Classifier, load
from elman.service.server import create_listener, create_server


@contextmanager
def run_server(classifier, **options):
    """A client of a real server, which runs in a thread of this process."""
    server = create_server(classifier, **options)
    with create_listener("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def start_server():
    return run_server


@pytest.fixture(scope="session")
def model(tiny_model):
    """The tiny model, with two regions."""
    regions = tuple("Early" if label < "J" else "Late" for label in tiny_model.classes)
    return Classifier(replace(tiny_model.model, regions=regions, reads_names=True), threads=1)


@pytest.fixture(scope="session")
def client(model):
    with run_server(model, allowed_hosts=["names.example"]) as client:
        yield client


@pytest.fixture(scope="session")
def world_model():
    return load(threads=1)


@pytest.fixture(scope="session")
def world_client(world_model):
    with run_server(world_model) as client:
        yield client


@pytest.fixture(scope="session")
def authors():
    """Columns of invented authors, in which the Japanese share doubles and then triples."""
    japanese = [
        f"{g} {s}"
        for g in ("Yuko", "Kenji", "Aiko", "Takeshi")
        for s in ("Tanaka", "Suzuki", "Sato")
    ]
    italian = [
        f"{g} {s}"
        for g in ("Giulia", "Marco", "Paolo", "Chiara")
        for s in ("Rossi", "Ricci", "Gallo", "Conti")
    ]
    rows = [
        (name, year)
        for year, count in (("2020", 4), ("2021", 8), ("2023", 12))
        for name in japanese[:count] + italian[count - 4 :]
    ]
    return dict(zip(("author", "year"), map(list, zip(*rows, strict=True)), strict=True))
