import pytest


@pytest.fixture(autouse=True)
def at_noon(yabby):
    """Notes, caps and the tidy all go by the day, which must not turn during a test."""
    yabby.set_clock("2026-03-10T12:00Z")
