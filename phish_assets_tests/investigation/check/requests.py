"""Wallet requests as sites send them."""

from phish_assets.detectors.standings import Standings
from phish_assets.investigation.check.checking import check_requests
from phish_assets.investigation.check.knowledge import Knowledge
from phish_assets_tests.chain.encoding import address, call

USER, STRANGER, LISTED, SERVICE, COLLECTION, SAFE = map(address, "user stranger listed service nfts safe".split())  # noqa: SIM905
USDC, USDT = "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48", "0xdac17f958d2ee523a2206206994597c13d831ec7"
WETH, UNISWAP = "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2", "0x7a250d5630b4cf539739df2c5dacb4c659f2488d"
PERMIT2, ZERO = "0x000000000022d473030f116ddee9f6b43ac78ba3", "0x" + "0" * 40
DOLLAR, ETHER, UNLIMITED = 10**6, 10**18, 2**256 - 1


def answers(*requests, **more):
    return check_requests(requests, Knowledge.of(Standings.of([LISTED], [SERVICE])), **more)


def a_call(to, data=b"", wei=0):
    return {"to": to, "data": "0x" + data.hex(), "value": hex(wei)}


def transaction(to, data=b"", wei=0, sender=USER, **more):
    return {"method": "eth_sendTransaction", "params": [{"from": sender, **a_call(to, data, wei), **more}]}


def batch(*calls):
    return {"method": "wallet_sendCalls", "params": [{"from": USER, "chainId": "0x1", "calls": list(calls)}]}


def approve(spender, amount=UNLIMITED):
    return call("approve", ["address", "uint256"], spender, amount)


def transfer(receiver, amount):
    return call("transfer", ["address", "uint256"], receiver, amount)


def typed(name, message, verifier=STRANGER, types=None, chain=1):
    data = {"primaryType": name, "domain": {"chainId": chain, "verifyingContract": verifier}, "message": message}
    return {"method": "eth_signTypedData_v4", "params": [USER, data | ({"types": types} if types else {})]}


def permit(spender, amount=UNLIMITED, token=USDC, **more):
    return typed("Permit", {"owner": USER, "spender": spender, "value": str(amount), "deadline": 1}, token, **more)
