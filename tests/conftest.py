import pytest
from hypothesis import HealthCheck, settings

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
