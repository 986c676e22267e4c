"""Naming a text without keeping its words."""

import hashlib


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
