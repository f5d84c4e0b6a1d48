import pytest
from hypothesis import HealthCheck, settings

from tests.environments import Environment
from tests.shared import ABSENT, SHARED

settings.register_profile(
    "untimed", deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("untimed")


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip(ABSENT)
    return SHARED


@pytest.fixture
def env(tmp_path):
    """An empty virtual environment."""
    return Environment(tmp_path / "one")


@pytest.fixture
def other_env(tmp_path):
    return Environment(tmp_path / "other")
