"""A stage sees only the settings it declares, so it cannot depend on one without going stale with it."""

import copy
from typing import NoReturn

from msgspec import Struct, structs


class Undeclared:
    def __init__(self, key: str) -> None:
        self.key = key

    def _refuse(self, *_: object) -> NoReturn:
        raise LookupError(f"a stage read the setting {self.key} without declaring it")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__") or name == "key":
            raise AttributeError(name)
        self._refuse()

    __bool__ = __eq__ = __float__ = __index__ = __iter__ = __len__ = __str__ = __contains__ = _refuse


def restrict(section: Struct, keys: list[str], prefix: str = "") -> Struct:
    restricted = copy.copy(section)
    for name, written in zip(section.__struct_fields__, section.__struct_encode_fields__, strict=True):
        key = prefix + written
        if key in keys:
            continue
        if any(declared.startswith(f"{key}.") for declared in keys):
            structs.force_setattr(restricted, name, restrict(getattr(section, name), keys, f"{key}."))
        else:
            structs.force_setattr(restricted, name, Undeclared(key))
    return restricted
