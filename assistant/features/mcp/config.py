"""Settings for MCP servers, in the shape that other programs use."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, field

from assistant.config.document import FeatureConfig, Section
from assistant.config.forms import Argument, Folder, Word


class ToolFilter(Section):
    strict = True
    guards: ClassVar = ("include", "exclude")

    include: list[Word] = []  # only these of the server's tools; * is a wildcard
    exclude: list[Word] = []  # never these


class OAuthClient(Section):
    client_id: str | None = None  # for a server that does not register clients by itself
    client_secret: str | None = None
    scope: str | None = None  # default: what the server asks for
    callback_port: int = 0  # default: any free port


class ServerConfig(Section):
    guards: ClassVar = ("toolfilter", "enabled", "disabled")

    command: str | None = None  # a program that speaks MCP on its standard input and output
    args: list[Argument] = []
    env: dict[str, str] = {}  # it gets these, and only the basics such as PATH besides
    cwd: Folder | None = None  # default: mcp/ in the home folder
    url: str | None = None  # or the address of a server
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None  # needed only for sse
    headers: dict[str, str] = {}
    oauth: OAuthClient | None = None  # `yabby mcp login NAME` signs in; most servers need no more
    description: str | None = None  # a few words that tell the model what it is for
    trusted: bool = False  # tools that it marks read-only run without asking
    enabled: bool = True
    disabled: bool = False  # as other programs write it: true switches it off
    tool_filter: ToolFilter = field(default_factory=ToolFilter, name="toolFilter")
    timeout: Annotated[int, Meta(gt=0)] = 120_000  # milliseconds for one call; under 1000, seconds
    start_timeout: int = 30_000  # milliseconds to start and list its tools

    def __post_init__(self) -> None:
        self.enabled &= not self.disabled
        if self.timeout < 1000:  # some programs count seconds
            self.timeout *= 1000
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        if self.url and not self.url.lower().startswith(("http://", "https://")):
            raise ValueError("`url` must start with http:// or https://")

    @property
    def command_line(self) -> str:
        return " ".join([self.command or "", *self.args])


class McpConfig(FeatureConfig):
    mcp_servers: dict[str, ServerConfig] = field(default_factory=dict, name="mcpServers")

    def tool_servers(self) -> list[str]:
        return list(self.mcp_servers)
