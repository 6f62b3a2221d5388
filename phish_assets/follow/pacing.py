"""How often a node can be asked for news within its day's calls."""

from datetime import timedelta

from phish_assets.sources.live.methods import Method
from phish_assets.sources.live.node import Node

SHARE = 0.9  # of the node's daily calls. The rest are for the night and for checks
QUICKEST_POLL = 0.1  # seconds
SLOWEST_POLL = 120
_DAY = timedelta(days=1)


def poll_seconds(node: Node, method: Method) -> float:
    """Return the shortest pause between two questions for the newest block that the day's calls allow."""
    blocks = node.chain.blocks_in(_DAY)
    per_block = 1 + (node.cost("eth_getBlockReceipts") if method == Method.receipts else 0)
    per_reading = node.cost("eth_getLogs") if method == Method.logs else 0
    spare = SHARE * node.meter.per_day - blocks * per_block
    polls = spare - blocks * per_reading
    if polls < blocks:  # every poll finds several blocks, which share one call for logs and cost one for their batch
        polls = max(1, spare / (per_reading + 2))
    return min(SLOWEST_POLL, max(QUICKEST_POLL, 3 / node.meter.per_second, _DAY.total_seconds() / polls))
