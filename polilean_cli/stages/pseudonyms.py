"""The secret behind `--pseudonymize`. Without it, a pseudonym cannot be traced by hashing likely accounts."""

import hashlib
import secrets
from collections.abc import Callable
from pathlib import Path

from polilean_cli.errors import PolileanError
from polilean_cli.pipeline.files import replacing
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.study.settings import Study

_LEAST_KEY_BYTES = 16


def _key_file(work: WorkFolder) -> Path:
    return work.root / "pseudonym.key"


def create_key(work: WorkFolder) -> None:
    if not _key_file(work).exists():
        with replacing(_key_file(work)) as aside:
            aside.touch(mode=0o600)
            aside.write_text(secrets.token_hex(32) + "\n")


def key_probe(study: Study, work: WorkFolder) -> dict[str, str]:
    """For `Stage.probe`: another key gives other pseudonyms."""
    used = study.report.pseudonymize and _key_file(work).exists()
    return {"the pseudonym key": _key_file(work).read_bytes().hex()} if used else {}


def pseudonymizer(work: WorkFolder) -> Callable[[str], str]:
    secret = _key_file(work).read_bytes().strip()
    if len(secret) < _LEAST_KEY_BYTES:
        raise PolileanError(f"{_key_file(work)} is too short to be a safe key. Delete it to have a new one made.")
    key = hashlib.blake2b(secret).digest()
    return lambda name: "anon_" + hashlib.blake2b(name.encode(), key=key, digest_size=8).hexdigest()
