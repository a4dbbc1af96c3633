import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# With pandas and scikit-learn loaded, each search for garbage is slow, so search seldom.
gc.set_threshold(100_000)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALPHAFAIR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """Find a real data file that is too large to ship, or skip the test."""

    def find(name):
        folder = os.environ.get("ALPHAFAIR_TEST_DATA")
        if not folder or not (Path(folder) / name).is_file():
            pytest.skip(f"needs {name} in the folder that ALPHAFAIR_TEST_DATA names")
        return (Path(folder) / name).resolve()

    return find
