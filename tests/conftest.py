import os

import pytest
from hypothesis import settings
from support import FACES

import figleaf

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import the nudenet package themselves
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def scanners():
    return {effort: figleaf.Scanner(FACES, effort) for effort in ("quick", "standard", "thorough")}


@pytest.fixture(scope="session")
def scan(scanners):
    """Scans at standard effort, with faces standing in for explicit content."""
    return scanners["standard"].scan
