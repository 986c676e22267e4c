"""Settings for installing packages."""

from msgspec import field

from assistant.config.document import FeatureConfig, Section


class Indexes(Section):
    python_index: str | None = None  # the address of a mirror, in place of PyPI
    npm_registry: str | None = None  # the address of a mirror, in place of npm's own
    file_hosts: list[str] = []  # other hosts where those mirrors keep their files


class PackagesConfig(FeatureConfig):
    packages: Indexes = field(default_factory=Indexes)
