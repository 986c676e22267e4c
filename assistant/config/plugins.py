"""The packages from outside that config.yaml switches on."""

import yaml

from assistant import manifest
from assistant.config.document import Reader, plain_key
from assistant.config.forms import Word
from assistant.manifest import Feature


def enabled_features(root: yaml.Node, file: str) -> tuple[Feature, ...]:
    """`plugins` is read ahead of the rest of the file, since each may bring keys of its own."""
    features = list(manifest.shipped())
    entries = root.value if isinstance(root, yaml.MappingNode) else []
    for key, value in entries:
        if isinstance(key, yaml.ScalarNode) and plain_key(key.value) == "plugins":
            features += _load(value, Reader(file))
    return tuple(dict.fromkeys(features))


def _load(listed: yaml.Node, reader: Reader) -> list[Feature]:
    """One that fails to load is an error, since it may hold a guard."""
    features = []
    for name in reader.read(listed, list[Word], "plugins"):
        try:
            feature = manifest.outside(name)
            feature.modules("config")
        except Exception as error:
            raise reader.fault(listed, "plugins", f"{name} did not load: {error}") from None
        features.append(feature)
    return features
