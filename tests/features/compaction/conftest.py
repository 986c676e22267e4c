from tests.features.memory.conftest import at_noon  # noqa: F401 (a fixture)
