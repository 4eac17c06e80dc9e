import os
from pathlib import Path

import pytest

from tests.fixture_models import load_or_train_model, read_sample


@pytest.fixture(scope="session")
def sample():
    return read_sample()


@pytest.fixture(scope="session")
def tiny_model():
    return load_or_train_model("tiny")


@pytest.fixture(scope="session")
def book_model():
    return load_or_train_model("book")


@pytest.fixture(scope="session")
def tiny_model_path(tiny_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "tiny.elman"
    tiny_model.save(path)
    return path


@pytest.fixture(scope="session")
def book_model_path(book_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "book.elman"
    book_model.save(path)
    return path


@pytest.fixture(scope="session")
def data_directory():
    if "ELMAN_DATA" not in os.environ:
        pytest.skip("ELMAN_DATA does not name the data directory")
    return Path(os.environ["ELMAN_DATA"])
