"""Checking and saving the owner's answers to a chat service's set-up questions."""

from assistant.config.edit import edit_config, set_secret
from assistant.core.errors import UsageError
from assistant.core.messages import Json
from assistant.home import Home
from gateways.service import ChatService


def checked(name: str, service: ChatService, given: dict[str, str]) -> dict[str, str]:
    """The answers, without the blanks that come with pasting."""
    answers = {
        key: value if key == "password" else value.strip()
        for key, value in given.items()
        if value and value.strip()
    }
    settings = service.settings.__struct_fields__
    needed = [question.key for question in service.questions]
    if "token" in answers:  # which makes logging in needless
        needed = [key for key in needed if key in settings]
    if missing := [key for key in needed if key not in answers]:
        raise UsageError(f"{name} needs: {', '.join(missing)}.")
    optional = {"token", "base_url"}.intersection(settings)
    if unknown := answers.keys() - optional.union(needed):
        raise UsageError(f"{name} takes no {', '.join(sorted(unknown))}.")
    urls = ["base_url", *(question.key for question in service.questions if question.is_url)]
    for key, value in answers.items():
        if key.endswith("token") and not all("!" <= letter <= "~" for letter in value):
            raise UsageError(f"The {key} holds characters that no token has. Copy it again.")
        if key in urls and "://" not in value:
            answers[key] = f"https://{value}"
    return answers


def save(home: Home, name: str, service: ChatService, values: dict[str, str]) -> None:
    """Put the secrets in .env and the rest in config.yaml, and switch the service on."""
    secret_keys = {"token", *(question.key for question in service.questions if question.secret)}
    saved = dict(values)
    for key in secret_keys.intersection(values):
        suffix = "bot_token" if key == "token" else key
        saved[key] = set_secret(home, f"{name}_{suffix}".upper(), values[key])

    def updated(section: Json | None) -> Json:
        section = section or {}
        section.update(saved)  # in place, which keeps the owner's comments
        section.pop("enabled", None)
        return section

    edit_config(home, ["gateways", name], updated)
