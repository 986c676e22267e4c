"""Settings for skills."""

from typing import ClassVar

from msgspec import field

from assistant.config.document import FeatureConfig, Section
from assistant.config.forms import Folder


class SkillEntry(Section):
    guards: ClassVar = ("enabled",)

    enabled: bool = True
    env: dict[str, str] = {}  # variables for its scripts, such as `TIDE_KEY: ${TIDE_KEY}`
    api_key: str | None = None  # fills the variable that the skill names as its `primaryEnv`


class Skills(Section):
    directories: list[Folder] = []  # more folders of skills, after the workspace's own
    entries: dict[str, SkillEntry] = {}  # by skill name


class SkillsConfig(FeatureConfig):
    skills: Skills = field(default_factory=Skills)
