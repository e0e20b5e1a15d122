"""Accounts as people type them."""

import re

_PROFILE = re.compile(r"(?:https?://)?(?:\w+\.)?(?:twitter\.com|x\.com|bsky\.app/profile)/([^/?#]+)/?(?:\?.*)?", re.I)
ROUNDED_ID = re.compile(r"\d[.,]?\d*[eE]\+\d+|\d[.,]\d+[eE]\d+")


def clean_account(text: str) -> str:
    """An id as it is, or a handle. A handle that would pass for an id keeps its `@`."""
    name = text.strip().strip("“”‘’'\"")
    if profile := _PROFILE.fullmatch(name):
        name = profile[1] if profile[1].startswith("did:") else f"@{profile[1]}"
    if ROUNDED_ID.fullmatch(name):
        raise ValueError(f"{name} is an id that a spreadsheet has rounded. Give all its digits, or the handle")
    bare = name.removeprefix("@")
    if not bare or any(character.isspace() or character == "," for character in bare):
        raise ValueError(f"{text!r} is not a handle or an id. Write several as a list: [one, other]")
    return name if bare.isdigit() else bare


def is_id(account: str) -> bool:
    return (account.isascii() and account.isdigit()) or account.startswith("did:")
