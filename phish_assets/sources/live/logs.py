"""What blocks do not show, from a node: their receipts, or else their logs by topic."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain

import msgspec

from phish_assets.chain.logs import TOPICS, TRANSFER
from phish_assets.sources.live.failures import BadRequest, TransientError
from phish_assets.sources.live.node import Node
from phish_assets.sources.live.rpc import Block, Shape

_STATED_LIMIT = re.compile(r"(?:up to an?|limited to an?|max(?:imum)? block range:?) (\d[\d,]*)\b(?!\w)", re.I)
_ROUND_CAP = 1_000  # services that cut a reply short without saying so do it at a multiple of this


class Log(Shape):
    address: str
    topics: tuple[str, ...]  # the garbage collector stops visiting a tuple of text, but never a list
    data: str
    block_number: str
    log_index: str
    hash: str = msgspec.field(name="transactionHash")
    block_hash: str | None = None
    removed: bool | None = False


class Receipt(Shape):
    logs: tuple[Log, ...]
    hash: str = msgspec.field(name="transactionHash")
    block_hash: str | None = None
    status: str | None = None  # absent before Byzantium
    gas_used: str | None = None
    effective_gas_price: str | None = None
    contract_address: str | None = None


def fetch_receipts(node: Node, blocks: Sequence[Block]) -> list[Receipt]:
    """Return a receipt for every transaction of the blocks. A reply that lacks one is asked for again."""
    blocks = [block for block in blocks if block.transactions]

    def is_whole(at: int, receipts: list[Receipt]) -> bool:
        block = blocks[at]
        is_this_block = all(_agree(stated, block.hash) for stated in {receipt.block_hash for receipt in receipts})
        return is_this_block and {receipt.hash for receipt in receipts} >= {sent.hash for sent in block.transactions}

    calls = [[block.number] for block in blocks]
    return list(chain.from_iterable(node.ask("eth_getBlockReceipts", calls, list[Receipt], is_whole)))


def fetch_logs(node: Node, blocks: Sequence[Block]) -> list[Log]:
    """Return the token logs of consecutive blocks, in ranges as wide as the node takes.

    A refused range is halved, whatever the provider's words. Only the failure of a single block is raised.
    """
    logs: list[Log] = []
    while blocks:
        asked = blocks[: node.log_blocks]
        try:
            found = _logs_of(node, asked)
        except (BadRequest, TransientError) as error:
            if len(asked) == 1:
                raise
            stated = _STATED_LIMIT.search(str(error))
            if stated and 0 < (limit := int(stated[1].replace(",", ""))) < len(asked):
                node.most_log_blocks = node.log_blocks = limit
            else:
                node.log_blocks = len(asked) // 2
            continue
        logs += found
        blocks = blocks[len(asked) :]
        if len(asked) == node.log_blocks != node.most_log_blocks:  # a limit on results lets quieter blocks through
            node.log_blocks = len(asked) + 1
    return logs


def _logs_of(node: Node, blocks: Sequence[Block]) -> list[Log]:
    """Return the logs of one range. A reply that looks cut short is replaced by those for the range's halves."""
    hashes = {int(block.number, 16): block.hash for block in blocks}

    def is_of_these_blocks(_: int, logs: list[Log]) -> bool:
        seen = {(log.block_number, log.block_hash) for log in logs if not log.removed}
        return all(_agree(block_hash, hashes[int(number, 16)]) for number, block_hash in seen)

    wanted = {"fromBlock": blocks[0].number, "toBlock": blocks[-1].number, "topics": [list(TOPICS)]}
    logs: list[Log] = node.ask("eth_getLogs", [[wanted]], list[Log], is_of_these_blocks)[0]
    answered = {int(number, 16) for number in {log.block_number for log in logs}}
    unanswered = (block for block in blocks if int(block.number, 16) not in answered)
    if len(blocks) > 1 and ((logs and len(logs) % _ROUND_CAP == 0) or show_transfers(unanswered)):
        half = len(blocks) // 2
        return _logs_of(node, blocks[:half]) + _logs_of(node, blocks[half:])
    return logs


def show_transfers(blocks: Iterable[Block]) -> bool:
    """Return whether some block's Bloom filter says that it has a Transfer event."""
    return any(int(block.logs_bloom or "0", 16) & _transfer_bits() == _transfer_bits() for block in blocks)


@cache
def _transfer_bits() -> int:
    from eth_hash.auto import keccak

    digest = keccak(bytes.fromhex(TRANSFER[2:]))
    return sum({1 << (int.from_bytes(digest[at : at + 2]) % 2_048) for at in (0, 2, 4)})


def _agree(one: str | None, other: str | None) -> bool:
    return one is None or other is None or one.lower() == other.lower()
