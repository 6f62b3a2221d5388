"""Keeps the store current from live sources: what to ask for, in which order, and how far we got."""

from collections.abc import Sequence
from dataclasses import dataclass

from phish_assets.sources.live.settings import LiveSettings
from phish_assets.store.home import Home

# What the explorer lists of an account, by the name of its checkpoints and its coverage, with the API's action.
ACTIONS = {
    "transactions": "txlist",
    "token_transfers": "tokentx",
    "internal_transfers": "txlistinternal",
    "nft_transfers": "tokennfttx",
    "erc1155_transfers": "token1155tx",
}


@dataclass
class Budget:
    """The explorer calls that several top-ups may make between them."""

    left: int


def top_up(
    home: Home,
    addresses: Sequence[str],
    settings: LiveSettings,
    budget: Budget | int | None = None,
    kinds: Sequence[str] = tuple(ACTIONS),
) -> dict[str, str]:
    """Fetch what the store lacks or holds stale of the accounts, and return the cause for each that stays behind.

    Without an explorer nothing is fetched. Only a wrong key, plan or chain raises a `PhishError`.
    """
    if not settings.has_explorer or home.is_simulated:
        return {}
    from phish_assets.crawl.on_demand import refresh

    budget = Budget(budget) if isinstance(budget, int) else budget or Budget(settings.explorer_budget)
    behind, calls = refresh(home, addresses, settings, budget.left, kinds)
    budget.left -= calls
    return behind
