import pytest

from assistant.core.errors import ConfigError
from assistant.manifest import check_requirements, shipped


def test_the_caps_cannot_be_removed_from_under_the_features_that_spend():
    without_cost = [feature for feature in shipped() if feature.name != "cost"]
    with pytest.raises(ConfigError, match="requires cost, whose folder is missing"):
        check_requirements(without_cost)
