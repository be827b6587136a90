"""Fixtures shared by all tests. The settings come first: these packages read them on import."""

import gc
import os

import pytest

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    LANGSMITH_TRACING="false",
    ORT_DISABLE_TELEMETRY="1",
    SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true",
    TEMPORAL_VERSION_CHECK_DISABLED="true",
)

pytest_plugins = ["tests.services", "tests.browser"]


@pytest.fixture(autouse=True, scope="module")
def _spare_the_collector():
    """The suite imports millions of objects, and each full collection would go through all of them again."""
    gc.collect()
    gc.freeze()
