"""Settings for fetching and searching the web."""

from typing import Literal

from msgspec import field

from assistant.config.document import Duration, FeatureConfig, Section


class Web(Section):
    # Default: brave if it has a key, else searxng if it has an address, else ddgs, which needs none
    search: Literal["ddgs", "brave", "searxng"] | None = None
    brave_api_key: str | None = None  # default: BRAVE_API_KEY
    brave_url: str = "https://api.search.brave.com"  # where Brave's API is
    searxng_url: str | None = None  # a SearXNG server with the JSON format switched on
    timeout: Duration = Duration(30)  # for one page or one search


class WebConfig(FeatureConfig):
    web: Web = field(default_factory=Web)
