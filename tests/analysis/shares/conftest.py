import pytest

import elman
from tests.frames.conftest import spark  # noqa: F401


@pytest.fixture(scope="session")
def world():
    return elman.load()
