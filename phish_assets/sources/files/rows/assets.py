"""Tells a chain's coin from other assets, so that no other amount is ever stored as the coin's."""

from dataclasses import replace

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.sources.files.containers.table import Table
from phish_assets.sources.files.errors import Unreadable, Unwanted
from phish_assets.sources.files.formats.layouts import Layout
from phish_assets.sources.files.formats.mappings import AMOUNTS, TOKEN_COLUMNS, TOKEN_TABLE
from phish_assets.sources.files.rows.cells import EMPTY, PADDING

_OTHER_NAMES = {"ETH": ["ether", "ethereum", "ξ"], "POL": ["matic"]}
_FIAT = ("usd", "eur", "gbp", "chf", "jpy")
_NO_TOKEN = [*EMPTY, "-", "native", ZERO_ADDRESS, "0x" + "e" * 40]


def coin_names(chain: Chain) -> list[str]:
    """Return what exports call the chain's coin, in lower case."""
    return [chain.coin.lower(), *_OTHER_NAMES.get(chain.coin, [])]


def in_one_asset(table: Table, chain: Chain) -> Table:
    """Return a table without the rows in other assets than the coin. If all are a token's, it is one of tokens."""
    layout, cells = table.layout, table.cells
    if layout.coin and layout.coin.lower() not in coin_names(chain):
        raise Unreadable(
            f"is another chain's export: its amounts are in {layout.coin}, not {chain.coin}. "
            "A home holds one chain, which PHISH_CHAIN_ID sets."
        )
    telling = layout.positions.keys() & TOKEN_COLUMNS
    if layout.format.holds != "transactions" or not telling:
        return table
    is_token = cells.select(_is_token(layout, chain)).to_series()
    own = cells.remove(is_token) if is_token.any() else cells
    if is_token.any() and not own.select(_text("sender").str.contains("[0-9a-f]{40}").any()).item():
        return _as_tokens(table)
    notes = [f"{is_token.sum():,} row(s) in other assets than {chain.coin} were set aside."] if is_token.any() else []
    positions = {name: position for name, position in layout.positions.items() if name not in telling}
    return replace(
        table, layout=replace(layout, positions=positions), cells=own.drop(telling), notes=table.notes + notes
    )


def _text(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.String).str.strip_chars(PADDING).str.to_lowercase()


def _is_token(layout: Layout, chain: Chain) -> pl.Expr:
    # Beside an amount that is headed as the coin's, a currency is only that of its price.
    fields, coin = layout.positions, [*_NO_TOKEN, *coin_names(chain), "wei", *(_FIAT if layout.coin else ())]
    signs = {
        "symbol": ~_text("symbol").str.normalize("NFKC").str.strip_chars_end(".").is_in(coin),
        "token": ~_text("token").is_in(coin),
        "standard": _text("standard").str.contains("(erc|bep).?(20|721|1155)|^(token|(special)?nft)s?(.?transfers?)?$"),
        "token_id": ~_text("token_id").is_in(EMPTY),
        "log_index": ~_text("log_index").is_in(EMPTY),
        "decimals": ~_text("decimals").is_in([*EMPTY, "18", "18.0"]),
    }
    if "symbol" in fields:  # a counterfeit calls itself ETH too, but it has a contract
        signs["created"] = ~_text("created").is_in([*_NO_TOKEN, "0"]) & (_text("receiver").str.len_bytes() >= 40)
    return pl.any_horizontal(sign for name, sign in signs.items() if name in fields).fill_null(False)


def _as_tokens(table: Table) -> Table:
    fields, cells = table.layout.positions, table.cells
    addressed = (name for name in ("token", "created", "symbol") if name in fields)
    token = next((name for name in addressed if cells.select(_text(name).str.contains("^0x.{40}$").any()).item()), None)
    if token is None:
        raise Unwanted("holds token transfers, but not each token's contract address. A symbol does not tell a token.")
    renamed = {name: name for name in TOKEN_TABLE.fields if name in fields and name != token}
    renamed |= {"token": token, "quantity": next(name for name in AMOUNTS if name in fields)}
    layout = replace(table.layout, format=TOKEN_TABLE, positions={new: fields[old] for new, old in renamed.items()})
    return replace(table, layout=layout, cells=cells.select(pl.col("^(line|flaw)$"), **renamed))
