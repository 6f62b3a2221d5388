"""Pages through an account's transactions by block, so that no row is lost or repeated."""

from collections.abc import Iterator

from phish_assets.sources.live.explorer import PAGE_ROWS, Explorer, Row
from phish_assets.sources.live.failures import BadRequest, QueryTimeout

_PAGES_IN_WINDOW = 10  # page times offset may not pass 10,000
_MOST_HALVINGS = 6


class BlockTooFull(BadRequest):
    """One block holds more of an account's rows than the explorer will list."""


def whole_blocks(explorer: Explorer, address: str, first: int, last: int) -> Iterator[tuple[int, list[Row]]]:
    """Yield a block number, and every row up to it that was not yielded before, until block `last`."""
    width, halvings = last - first + 1, 0
    while first <= last:
        end = min(last, first + width - 1)
        try:
            reached, rows = _next_blocks(explorer, address, first, end)
        except QueryTimeout:
            if halvings == _MOST_HALVINGS or first == end:
                raise
            width, halvings = (end - first + 1) // 2, halvings + 1
            continue
        yield reached, rows
        first = reached + 1


def _next_blocks(explorer: Explorer, address: str, first: int, last: int) -> tuple[int, list[Row]]:
    rows = explorer.page(address, first, last)
    blocks = [row["blockNumber"] for row in rows]
    if len(rows) < PAGE_ROWS:
        return last, [row for row in rows if first <= row["blockNumber"] <= last]
    if blocks != sorted(blocks) or blocks[0] < first or blocks[-1] > last:
        raise explorer.endpoint.failure(BadRequest, "ignored the order or the range of blocks that was asked for")
    if blocks[0] < blocks[-1]:
        # The page may end in the middle of its last block, so the next one starts with that block again.
        return blocks[-1] - 1, rows[: blocks.index(blocks[-1])]
    return blocks[0], _one_block(explorer, address, blocks[0])


def _one_block(explorer: Explorer, address: str, block: int) -> list[Row]:
    rows: list[Row] = []
    for page in range(1, _PAGES_IN_WINDOW + 1):
        rows += explorer.page(address, block, block, page)
        if len(rows) < page * PAGE_ROWS:
            return rows
    raise explorer.endpoint.failure(BlockTooFull, f"cannot list all of the account's transactions in block {block:,}")
