"""The demo's last scene: a drainer that the nights found asks one more user for a permit."""

import polars as pl

from phish_assets.chain.tokens import PERMIT2, major_tokens
from phish_assets.chain.words import MAX_UINT256
from phish_assets.detectors import approval_theft
from phish_assets.investigation.check.checking import ANSWERS, check_requests
from phish_assets.investigation.check.knowledge import Memory
from phish_assets.store.home import Home

_USER = "0x" + "12" * 20


def stopped_drain(home: Home) -> pl.DataFrame:
    """Return the answers to one permit, as an exchange asks for it and as a drainer that the home knows does."""
    knowledge = Memory(home).renew()
    drainers = knowledge.findings.filter(kind=approval_theft.DETECTOR.kind).sort(-pl.col("score"), "address")["address"]
    spenders = dict(zip(["an exchange", "a drainer"], [PERMIT2, *drainers], strict=False))
    domain = {"chainId": home.chain.id, "verifyingContract": next(iter(major_tokens(home.chain)), _USER)}
    permits = (
        {"primaryType": "Permit", "domain": domain, "message": {"owner": _USER, "spender": each, "value": MAX_UINT256}}
        for each in spenders.values()
    )
    requests = [{"method": "eth_signTypedData_v4", "params": [_USER, permit]} for permit in permits]
    answers = pl.DataFrame(check_requests(requests, knowledge), ANSWERS)
    return answers.select(pl.Series("asked_by", list(spenders)), "decision", "reasons")
