"""Pages through an account's rows by block, so that no row is lost or repeated."""

from collections.abc import Iterator

from phish_assets.sources.live.explorer import PAGE_ROWS, Explorer, Page, Row, block_of
from phish_assets.sources.live.failures import BadRequest, QueryTimeout

_PAGES_IN_WINDOW = 10  # page times offset may not pass 10,000
_MOST_HALVINGS = 10  # in a row: mainnet's whole history then comes down to a few days
_PAGES_BEFORE_WIDENING = 4


class BlockTooFull(BadRequest):
    """One block holds more of an account's rows than the explorer will list."""


def whole_blocks(explorer: Explorer, action: str, address: str, blocks: range) -> Iterator[tuple[int, Page]]:
    """Yield a block's number, and every row up to it that was not yielded before. `blocks` may run backwards."""
    width, halvings, pages = len(blocks), 0, 0
    while blocks:
        try:
            reached, page = _next_blocks(explorer, action, address, blocks[:width])
        except QueryTimeout:
            if halvings == _MOST_HALVINGS or len(blocks[:width]) == 1:
                raise
            width, halvings, pages = len(blocks[:width]) // 2, halvings + 1, 0
            continue
        yield reached, page
        blocks, halvings, pages = blocks[blocks.index(reached) + 1 :], 0, pages + 1
        if pages >= _PAGES_BEFORE_WIDENING:  # one busy stretch must not slow the reading of all the others
            width = min(len(blocks), 2 * width)


def _next_blocks(explorer: Explorer, action: str, address: str, blocks: range) -> tuple[int, Page]:
    rows, is_pending = explorer.page(action, address, blocks)
    if len(rows) < PAGE_ROWS:
        return blocks[-1], Page([row for row in rows if block_of(row) in blocks], is_pending)
    numbers = [*map(block_of, rows)]
    if numbers != sorted(numbers, reverse=blocks.step < 0) or numbers[0] not in blocks or numbers[-1] not in blocks:
        raise explorer.endpoint.failure(BadRequest, "ignored the order or the range of blocks that was asked for")
    if numbers[0] != numbers[-1]:
        # The page may end in the middle of its last block, so the next one starts with that block again.
        return numbers[-1] - blocks.step, Page(rows[: numbers.index(numbers[-1])], is_pending)
    return numbers[0], _one_block(explorer, action, address, numbers[0])


def _one_block(explorer: Explorer, action: str, address: str, block: int) -> Page:
    rows: list[Row] = []
    for number in range(1, _PAGES_IN_WINDOW + 1):
        page = explorer.page(action, address, range(block, block + 1), number)
        rows += page.rows
        if len(rows) < number * PAGE_ROWS:
            return Page(rows, page.is_pending)
    raise explorer.endpoint.failure(BlockTooFull, f"cannot list all of the account's rows in block {block:,}")
