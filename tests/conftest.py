import fcntl
import os
import signal
import sqlite3

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from assistant.store.catalog import declared
from assistant.store.declarations import StateKeys
from tests.harness import Model, Yabby
from tests.offline import sitecustomize
from tests.permissions.fixtures import jail, marker, site  # noqa: F401 (fixtures)
from tests.real_model import real_model  # noqa: F401 (a fixture)
from tests.standin import fault

untimed = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("seeded", derandomize=True, database=None, **untimed)
settings.load_profile("seeded")
# Hypothesis also draws the literals of loaded modules, which depend on the tests that ran before.
providers._get_local_constants = lambda: providers._local_constants
# A run started in the background ignores Ctrl-C, and so would each command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

KEPT = ("PATH", "LANG", "CI", "TMPDIR", "PYTEST_CURRENT_TEST")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """The real model needs both cores, so other workers wait, outside their time limits."""
    alone = any("real-model" in mark.args for mark in item.iter_markers("xdist_group"))
    with open(__file__) as turnstile, open(os.path.dirname(__file__) + "/harness.py") as room:
        fcntl.flock(turnstile, fcntl.LOCK_EX)
        fcntl.flock(room, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        turnstile.close()
        return (yield)


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    """A temporary home, and no key, endpoint or proxy from the machine's environment."""
    for name in set(os.environ) - set(KEPT):
        if not name.startswith(("PYTEST_", "YABBY_TEST_")):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(sitecustomize.__file__))
    return home


@pytest.fixture(autouse=True)
def no_wait_without_daemon(monkeypatch):
    """Or each test of a failing model would take a minute."""
    monkeypatch.setattr("assistant.runtime.outage.WITHOUT_DAEMON", 0)


@pytest.fixture
def model():
    with Model() as server:
        yield server
    faults = [fault(request) for request in server.requests if request.wire and request.body]
    assert not any(faults), "the real API would have refused a request"


@pytest.fixture
async def yabby(user_home, model):
    instance = Yabby(user_home, model)
    yield instance
    undeclared = undeclared_keys(instance.runtime.db) if instance.runtime else []
    await instance.close()
    instance.end_processes()
    assert not undeclared, "declare these with `StateKeys`, in their package's tables.py"


def undeclared_keys(db):
    prefixes = tuple(keys.prefix for keys in declared(StateKeys))
    try:
        keys = db.connection.execute("select key from state").fetchall()
    except sqlite3.Error:  # the test has damaged or closed it
        return []
    return [key for (key,) in keys if not key.startswith(prefixes)]
