"""Chat services are found through the manifests."""

import pytest

from assistant.core.errors import ConfigError
from assistant.manifest import Feature, shipped
from gateways.service import chat_services


@pytest.mark.parametrize(
    ("name", "cause"),
    [("telegram", "taken"), ("http", "taken"), ("owner", "taken"), ("My:chat", "lower-case")],
)
def test_a_name_that_would_make_an_address_ambiguous_is_refused(name, cause):
    plugin = Feature(gateways={name: "chat"})
    plugin.package = "my_plugin"
    with pytest.raises(ConfigError, match=f"my_plugin cannot name .* `{name}`.*{cause}"):
        chat_services((*shipped(), plugin))
