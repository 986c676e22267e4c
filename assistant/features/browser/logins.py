"""The owner's sign-ins, one file for each site, in the form that Playwright loads."""

import json
from pathlib import Path

from assistant.core.messages import Json
from assistant.features.browser.sites import is_within, site_of
from assistant.files import write_atomically
from assistant.home import Home

EMPTY: Json = {"cookies": [], "origins": []}


class Logins:
    def __init__(self, home: Home) -> None:
        self.folder = home.root / "logins" / "browser"

    def sites(self) -> list[str]:
        return sorted(file.stem for file in self.folder.glob("*.json"))

    def covering(self, site: str) -> str:
        """The nearest site with a login that this one is, or lies under. Empty if there is none."""
        return max((own for own in self.sites() if is_within(site, own)), key=len, default="")

    def load(self, site: str) -> Json:
        state: Json = json.loads(self._file(site).read_bytes())
        return state

    def shared_with(self, site: str) -> set[str]:
        """The wider domains, to all of whose hosts a browser would send some of its cookies."""
        domains = (one["domain"] for one in self.load(site)["cookies"])
        return {domain[1:] for domain in domains if not is_within(domain.lstrip("."), site)}

    def save(self, site: str, state: Json) -> bool:
        """Keep just what belongs to the site, and not, say, the account used to sign in to it.

        False if nothing does.
        """

        def is_own(domain: str) -> bool:
            shared_with_it = domain.startswith(".") and is_within(site, domain[1:])
            return shared_with_it or is_within(domain.lstrip("."), site)

        own = {
            "cookies": [one for one in state["cookies"] if is_own(one["domain"])],
            "origins": [one for one in state["origins"] if is_own(site_of(one["origin"]))],
        }
        if own != EMPTY:
            write_atomically(self._file(site), json.dumps(own), 0o600)
        return own != EMPTY

    def forget(self, site: str) -> None:
        self._file(site).unlink(missing_ok=True)

    def _file(self, site: str) -> Path:
        return self.folder / f"{site}.json"
