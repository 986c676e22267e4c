"""The `dice` section of config.yaml."""

from typing import Annotated

from msgspec import Meta, field

from assistant.config.document import FeatureConfig, Section


class Dice(Section):
    sides: Annotated[int, Meta(ge=1)] = 6  # of each die


class DiceConfig(FeatureConfig):
    dice: Dice = field(default_factory=Dice)
