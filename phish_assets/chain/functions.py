"""The functions that move or grant assets, by selector, each with how its arguments say what it asks for.

| Action | Means |
|---|---|
| transfer | The owner sends, or signed this very transfer |
| transfer_from | Someone uses an approval |
| approve, approve_all, permit | An allowance is set |
| increase, decrease | An allowance changes by the amount |
| expiry | The grant just before it is in Permit2's books, and lasts until the Unix time in `amount` |
| unwrap | Wrapped coin is changed back |
| takeover | The receiver gains control of the contract in `token` |
"""

from collections.abc import Callable, Iterable, Iterator

from phish_assets.chain.arguments import Action, Words
from phish_assets.chain.words import MAX_UINT256

Decoder = Callable[[Words], Iterable[Action]]
WRAPS_A_CALL = {"4f1ef286"}  # upgradeToAndCall
_ERC20_ITEM = 1  # in OpenSea's lists of items


def _to_receiver(action: str) -> Decoder:
    return lambda words: [Action(action, words.address(0), words.number(1))]


def _between(action: str) -> Decoder:
    return lambda words: [Action(action, words.address(1), words.number(2), words.address(0))]


def _takeover(controller: int) -> Decoder:
    return lambda words: [Action("takeover", words.address(controller), 1)]


def _approve_all(words: Words) -> Iterator[Action]:
    yield Action("approve_all", words.address(0), words.flag(1))


def _dai_permit(words: Words) -> Iterator[Action]:
    yield Action("permit", words.address(1), words.flag(4) * MAX_UINT256, words.address(0))


def _unwrap(words: Words) -> Iterator[Action]:
    yield Action("unwrap", None, words.number(0))


def _erc721_transfer(words: Words) -> Iterator[Action]:
    yield Action("transfer_from", words.address(1), 1, words.address(0), token_id=words.number(2))


def _erc1155_transfer(words: Words) -> Iterator[Action]:
    yield Action("transfer_from", words.address(1), words.number(3), words.address(0), token_id=words.number(2))


def _erc1155_batch(words: Words) -> Iterator[Action]:
    for id, amount in zip(words.array(2), words.array(3), strict=False):
        yield Action("transfer_from", words.address(1), amount.number(0), words.address(0), token_id=id.number(0))


def _bulk_transfer(words: Words) -> Iterator[Action]:
    for parcel in words.tuples(0):
        for item in parcel.array(0, 4):
            token_id = None if item.number(0) == _ERC20_ITEM else item.number(2)
            yield Action("transfer", parcel.address(1), item.number(3), token=item.address(1), token_id=token_id)


def _until(grant: Action, seconds: int) -> list[Action]:
    return [grant, grant._replace(action="expiry", amount=seconds)]


def _permit2_approve(words: Words) -> list[Action]:
    return _until(Action("approve", words.address(1), words.number(2), token=words.address(0)), words.number(3))


def _permit2_lockdown(words: Words) -> Iterator[Action]:
    for pair in words.array(0, 2):
        yield from _until(Action("approve", pair.address(1), 0, token=pair.address(0)), 0)


def _permitted(owner: str, spender: str, details: Words) -> list[Action]:
    return _until(Action("permit", spender, details.number(1), owner, details.address(0)), details.number(2))


def _permit2_permit(words: Words) -> list[Action]:
    return _permitted(words.address(0), words.address(5), words.skip(1))


def _permit2_permits(words: Words) -> Iterator[Action]:
    batch = words.follow(1)
    for details in batch.array(0, 4):
        yield from _permitted(words.address(0), batch.address(1), details)


def _permit2_transfer(words: Words) -> Iterator[Action]:
    yield Action("transfer_from", words.address(1), words.number(2), words.address(0), words.address(3))


def _permit2_transfers(words: Words) -> Iterator[Action]:
    for details in words.array(0, 4):
        yield from _permit2_transfer(details)


def _permit2_signed_transfer(words: Words) -> Iterator[Action]:
    yield Action("transfer_from", words.address(4), words.number(5), words.address(6), words.address(0))


def _permit2_signed_transfers(words: Words) -> Iterator[Action]:
    for permitted, details in zip(words.follow(0).array(0, 2), words.array(1, 2), strict=False):
        yield Action("transfer_from", details.address(0), details.number(1), words.address(2), permitted.address(0))


def _allowance_module_payout(words: Words) -> Iterator[Action]:
    if words.number(1):  # the coin's payout shows as an internal transfer
        yield Action("transfer", words.address(2), words.number(3), words.address(0), words.address(1))


FUNCTIONS: dict[str, Decoder] = {
    "a9059cbb": _to_receiver("transfer"),
    # EIP-3009: the owner signed this very transfer, and anyone may submit it.
    **dict.fromkeys(["e3ee160e", "cf092995", "ef55bec6", "88b7ab63"], _between("transfer")),
    "23b872dd": _between("transfer_from"),
    **dict.fromkeys(["42842e0e", "b88d4fde"], _erc721_transfer),  # safeTransferFrom, without and with data
    "f242432a": _erc1155_transfer,
    "2eb2c2d6": _erc1155_batch,
    "32389b71": _bulk_transfer,  # OpenSea's
    "4515641a": _allowance_module_payout,  # Safe's executeAllowanceTransfer
    "2e1a7d4d": _unwrap,
    "095ea7b3": _to_receiver("approve"),
    **dict.fromkeys(["39509351", "d73dd623"], _to_receiver("increase")),  # increaseAllowance, increaseApproval
    **dict.fromkeys(["a457c2d7", "66188463"], _to_receiver("decrease")),
    "a22cb465": _approve_all,
    **dict.fromkeys(["d505accf", "9fd5a6cf"], _between("permit")),  # ERC-2612, and USDC's with bytes
    "8fcbaf0c": _dai_permit,
    "87517c45": _permit2_approve,
    "cc53287f": _permit2_lockdown,
    "2b67b570": _permit2_permit,
    "2a2d80d1": _permit2_permits,
    "36c78516": _permit2_transfer,
    "0d58b1db": _permit2_transfers,
    **dict.fromkeys(["30f28b7a", "137c29fe"], _permit2_signed_transfer),  # without and with a witness
    **dict.fromkeys(["edd9444b", "fe8ec1a7"], _permit2_signed_transfers),
    # upgradeTo, upgradeToAndCall, changeAdmin, transferOwnership, setOwner, enableModule and addOwnerWithThreshold
    **dict.fromkeys(["3659cfe6", "4f1ef286", "8f283970", "f2fde38b", "13af4035", "610b5925", "0d582f13"], _takeover(0)),
    "e318b52b": _takeover(2),  # swapOwner
}
