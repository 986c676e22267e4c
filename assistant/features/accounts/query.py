"""A search for mail, written as in webmail."""

import re
from datetime import datetime
from typing import Any

from assistant.core.errors import ToolError
from assistant.features.accounts import times

_TERMS = re.compile(r'(-?[a-zA-Z_]+:(?!//))?(?:"([^"]+)"|(\S+))')  # key:, "phrase" or word
_FIELDS = ("from", "to", "cc", "subject")
_DAYS = {"after": "SINCE", "since": "SINCE", "before": "BEFORE"}
_AGES = {"newer_than": "SINCE", "older_than": "BEFORE"}
_UNITS = {"d": 1, "w": 7, "m": 30, "y": 365}
_STATES = {"unread": "UNSEEN", "read": "SEEN", "flagged": "FLAGGED", "starred": "FLAGGED"}
_KNOWN = (*_FIELDS, *_DAYS, *_AGES, "is", "in", "label")
_LACKING = ("has", "filename", "category", "larger", "smaller", "size", "list")
_HELP = (
    'Use words, "a phrase", from:, to:, cc:, subject:, after:, before:, newer_than:7d, '
    "is:unread, is:flagged or in:FOLDER. All must match; search once for each alternative."
)


class Query:
    def __init__(self, now: datetime) -> None:
        self.now = now
        self.folder = ""
        self.texts: list[tuple[str, str]] = []  # each with its field, such as FROM or TEXT
        self.criteria: list[Any] = ["UNDELETED"]  # the rest, in IMAP's terms

    def add_words(self, text: str) -> None:
        """What cannot be searched for is refused: taken as a word, it would just find nothing."""
        for prefix, phrase, word in _TERMS.findall(text):
            key = prefix.lower().removesuffix(":")
            negated = re.match(r"-[^\W\d]", prefix or word)
            if key in _KNOWN:
                self.add(key, phrase or word)
            elif key in _LACKING or negated or word in ("OR", "NOT"):
                raise ToolError(f"Cannot search by {prefix}{phrase or word}. {_HELP}")
            elif word not in ("AND", "*"):
                self.add("text", prefix + (phrase or word))

    def add(self, key: str, value: str) -> None:
        age = re.fullmatch(r"(\d{1,3})([dwmy])", value.lower())
        if key in (*_FIELDS, "text"):
            self.texts.append((key.upper(), value))
        elif key in ("in", "label"):
            self.folder = "all" if value.lower() == "anywhere" else value
        elif key == "is" and value.lower() in _STATES:
            self.criteria.append(_STATES[value.lower()])
        elif key != "is" and age:
            day = self.now.date() - int(age[1]) * _UNITS[age[2]] * times.DAY
            self.criteria += [(_DAYS | _AGES)[key], day]
        elif key in _DAYS:
            self.criteria += [_DAYS[key], times.relative(value.replace("/", "-"), self.now)]
        else:
            raise ToolError(f"Cannot search by {key}:{value}. {_HELP}")
