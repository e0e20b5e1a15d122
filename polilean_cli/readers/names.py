"""What a file's name tells: whether it may be passed over, and which files beside it complete it."""

import re
from pathlib import PurePosixPath

_NOT_DATA = re.compile(
    r"(^|[\W_])(read_?me|licen[cs]e|changelog|codebook|manifest|(check|md5|sha\d*|b2)sums?)([\W_]|$)"
    r"|^(copying|notice|notes?|citation|makefile|query|_success|thumbs)(\.(txt|cff|bib|db))?$"
    r"|\.(md|rst|pdf|docx?|rtf|html?|md5|sha\d*|crc|sig|asc|ya?ml|toml|ini|log|py|ipynb|r|rmd|sh|js|css|map"
    r"|png|jpe?g|gif|svg|ico|webp|mp4|mov|ttf|eot|woff2?)(\.gz)?$",
    re.IGNORECASE,
)
_R_DATA = re.compile(r"data_(\d*\.json.*)")
_ARCHIVE_TWEETS = re.compile(r"tweets?(?:-part\d+)?\.js(\.\w+)?")


def is_hidden(path: str) -> bool:
    return any((part.startswith(".") and part not in (".", "..")) or part == "__MACOSX" for part in path.split("/"))


def may_skip(path: str) -> bool:
    """Whether the name is that of a README, a checksum or the like. Tweets under such a name are still read."""
    return bool(_NOT_DATA.search(PurePosixPath(path).name))


def is_office_file(path: str) -> bool:
    """Office files are zip archives, but hold no dumps."""
    return path.lower().endswith((".docx", ".xlsx", ".ods", ".odt"))


def companions(path: str) -> dict[str, str]:
    """The paths of the files that hold the rest of this one's facts, by what formats call them."""
    folder, slash, name = path.rpartition("/")
    found = {}
    if numbered := _R_DATA.fullmatch(name):
        found = {"users": f"users_{numbered[1]}"}
    elif script := _ARCHIVE_TWEETS.fullmatch(name):
        found = {"account": f"account.js{script[1] or ''}", "notes": f"note-tweet.js{script[1] or ''}"}
    return {role: f"{folder}{slash}{name}" for role, name in found.items()}
