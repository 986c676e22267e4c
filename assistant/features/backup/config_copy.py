"""Keeping the secrets that are written in config.yaml out of a backup."""

import re
from collections.abc import Iterator

import yaml

from assistant.config.settings import Settings
from assistant.files import read_owner_file
from assistant.permissions.secrets import Secrets


def without_secrets(settings: Settings) -> str:
    """config.yaml, with each secret that is written out in it turned into a reference."""
    text, secrets = read_owner_file(settings.home.config), Secrets(settings)

    def written_out(node: yaml.Node | None, path: str) -> Iterator[tuple[yaml.Node, str]]:
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                yield from written_out(value, f"{path}_{key.value}")
        elif isinstance(node, yaml.SequenceNode):
            for number, value in enumerate(node.value, 1):
                yield from written_out(value, f"{path}_{number}")
        elif node and node.value and "${" not in node.value:
            named = re.search(r"(api.?key|token|password|secret)$", path, re.IGNORECASE)
            if named or secrets.mask(node.value) != node.value:
                yield node, re.sub(r"\W", "_", path.strip("_")).upper()

    places = {n.start_mark.index: (n, name) for n, name in written_out(yaml.compose(text), "")}
    for start, (node, name) in sorted(places.items(), reverse=True):
        text = f'{text[:start]}"${{{name}}}"{text[node.end_mark.index :]}'
    return text
