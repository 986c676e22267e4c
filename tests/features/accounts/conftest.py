from itertools import count

import pytest

from tests.features.accounts import servers
from tests.features.accounts.servers import PASSWORD

users = (f"user{number}" for number in count())


@pytest.fixture(scope="session")
def imap_ports():
    with servers.dovecot() as ports:
        yield ports


@pytest.fixture(scope="session")
def caldav_url(tmp_path_factory):
    with servers.radicale(tmp_path_factory.mktemp("radicale")) as url:
        yield url


@pytest.fixture
def smtp():
    with servers.Smtp() as server:
        yield server


@pytest.fixture
def postbox(imap_ports):
    return servers.Postbox(imap_ports[0], f"{next(users)}@example.com")


@pytest.fixture
def inbox(yabby, postbox, smtp):
    """A mailbox that Yabby knows as `home`."""
    postbox.settings = postbox.login | {"name": "Kim Øwner", "smtp": smtp.url}
    yabby.configure(mail={"home": postbox.settings})
    return postbox


@pytest.fixture
def diary(yabby, caldav_url):
    """Calendars that Yabby knows as `mine`, for an owner in Berlin."""
    diary = servers.Diary(caldav_url, next(users))
    diary.settings = {"url": caldav_url, "user": diary.user, "password": PASSWORD}
    yabby.configure(calendars={"mine": diary.settings}, timezone="Europe/Berlin")
    return diary
