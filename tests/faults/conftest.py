import pytest

from tests.faults.scene import Scene


@pytest.fixture
def scene(office):
    return Scene(office).found()
