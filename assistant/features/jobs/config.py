"""Settings for the heartbeat."""

from typing import ClassVar

from msgspec import field

from assistant.config.document import Duration, FeatureConfig, Section
from assistant.config.forms import Grant
from assistant.config.models import ModelName
from assistant.config.notifications import Hours


class Heartbeat(Section):
    guards: ClassVar = ("paused", "active_hours")

    every: Duration | None = None  # how often HEARTBEAT.md is checked; default: 30m; 0 for never
    allow: list[Grant] = []  # its grants, as for a job
    active_hours: Hours | None = None  # such as 08:00-22:00; default: all day
    model: ModelName | None = None  # default: the background model
    deliver: str = "owner"  # where it speaks up, as for a job
    paused: bool = False  # `yabby jobs pause heartbeat` and `resume` set it

    def __post_init__(self) -> None:
        if self.every and self.every < 1:
            raise ValueError("`every` is at least 1s")


class JobsConfig(FeatureConfig):
    heartbeat: Heartbeat = field(default_factory=Heartbeat)
