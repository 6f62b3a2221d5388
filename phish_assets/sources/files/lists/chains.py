"""Which chain a list speaks of. One address can be a scammer's on one chain, and a major token on another."""

import re
from pathlib import PurePath

from phish_assets.chain.chains import MAINNET
from phish_assets.sources.files.formats.mappings import Format

_NEAREST_NAMES = 3  # the file's, and those of the two folders above it
_STATED = re.compile(r"(?:chain[-_ ]?|labels/)(\d+)(?![^\W_])")  # the second is how Forta files its lists
_EXPLORERS = {"optimis": 10, "bscscan": 56, "polygonscan": 137, "basescan": 8453, "arbiscan": 42161}


def chain_of_list(format: Format, path: PurePath) -> int | None:
    """Return the id of the one chain that a list is about, or None if it holds on any."""
    names = "/".join(path.parts[-_NEAREST_NAMES:]).lower()
    if not (format.mainnet_only or path.stem == "phisher_account"):
        return None
    if stated := _STATED.findall(names):
        return int(stated[-1])
    return next((id for explorer, id in _EXPLORERS.items() if explorer in names), MAINNET.id)
