"""Token and NFT transfers, approvals and the tokens themselves, from parsed fields of exports and of logs."""

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.logs import LOGS, decode_logs
from phish_assets.chain.tokens import major_tokens
from phish_assets.sources.files.rows import numbers
from phish_assets.sources.files.rows.cells import Parsed
from phish_assets.sources.files.rows.shared import PARTIES, PLACE, numbered, placed, sound, with_files

_FLOAT_DIGITS = 17
_QUANTITY, _TOKEN_ID = pl.col("quantity"), pl.col("token_id")


def token_transfer_rows(parsed: Parsed, chain: Chain) -> dict[str, pl.DataFrame]:
    """Return the `token_transfers`, and what the sound ones say of their `tokens`."""
    format, headings = parsed.layout.format, parsed.layout.headings
    # Blockscout leaves an ERC-721's amount empty, and its export has no id.
    is_unnamed_nft = _QUANTITY.is_null() & (pl.col("decimals").fill_null(0) == 0) & ("Blockscout" in format.name)
    is_nft = _TOKEN_ID.is_not_null() | is_unnamed_nft
    required = dict.fromkeys(["sender", "receiver", "token"]) | {"quantity": ~is_nft & pl.col("whole_units").is_null()}
    rows = placed(parsed, chain, required | ({"token_id": None} if format.standard == "erc721" else {}))
    stated = format.unit or (parsed.unit if parsed.unit != "gwei" else None)
    unit = pl.lit(stated) if stated else pl.coalesce("unit", numbers.evident_unit(_QUANTITY))
    rows = rows.with_columns(unit=pl.when(is_nft).then(pl.lit("wei")).otherwise(unit))
    in_base_units, named = pl.col("unit") == "wei", pl.col("standard").str.extract("(20|721|1155)")
    is_counted = _QUANTITY.is_not_null() & (("tokenvalue" in headings.get("quantity", "").lower()) | (_QUANTITY != "1"))
    of_nft = pl.when(is_counted).then(pl.lit("erc1155")).otherwise(pl.lit("erc721"))
    standard = pl.coalesce("erc" + named, pl.when(is_nft).then(of_nft).otherwise(pl.lit(format.standard, pl.String)))
    # One amount with more digits than a float holds shows that none in its file went through one.
    digits = _QUANTITY.str.replace(".", "", literal=True).str.strip_chars("0").str.len_bytes()
    is_pristine = (digits > _FLOAT_DIGITS).any().over("file")
    complaint = (
        pl.when(pl.col("unit").is_null())
        .then(pl.lit("could be base units or whole tokens. Pass --unit wei for the first, or --unit eth."))
        .when(in_base_units & _QUANTITY.str.contains(".", literal=True))
        .then(pl.lit("is not a whole number of base units."))
    )
    unread = pl.format('{} "{}" {}', pl.lit(headings.get("quantity", "")), _QUANTITY, complaint)
    typed = rows.with_columns(
        cause=pl.coalesce("cause", unread),
        unit=pl.when(~is_nft & (not stated)).then("unit"),
        amount=pl.when(standard == "erc721").then(pl.lit("1")).when(in_base_units).then(_QUANTITY),
        whole_units=pl.when(in_base_units).then("whole_units").otherwise(_QUANTITY),
        amount_exact=pl.coalesce("exact", pl.when(in_base_units).then("unrounded").otherwise(is_pristine)),
        standard=standard,
        log_index=pl.col("log_index").cast(pl.Int32, strict=False),
        created_address=pl.lit(None, pl.String),
        rounded=in_base_units & ~pl.col("unrounded"),
    ).collect(engine="in-memory")
    columns = ("log_index", "token", "standard", "amount", "token_id", "whole_units", "amount_exact")
    transfers = typed.select(*PLACE, *PARTIES, "created_address", "rounded", *columns)
    return {"token_transfers": transfers, "tokens": _described(sound(typed))}


def approval_rows(parsed: Parsed, chain: Chain) -> dict[str, pl.DataFrame]:
    """Return the `approvals` of a file that writes them like transfers, and its rows as `logs`."""
    rows = token_transfer_rows(parsed, chain)["token_transfers"]
    approvals = sound(rows).select(
        *("file", "hash", "block_number", "block_time", "log_index", "token", "amount"),
        kind=pl.lit("approve"),
        owner="from_address",
        spender="to_address",
        occurrence=pl.lit(1, pl.Int32),
    )
    return {"logs": rows.select(PLACE), "approvals": approvals}


def token_list_rows(parsed: Parsed, chain: Chain) -> dict[str, pl.DataFrame]:
    """Return the `tokens` of a list of them, and its rows as `token_lists`."""
    rows = placed(parsed, chain, {"token": None}).collect()
    return {"token_lists": rows.select(PLACE), "tokens": _described(sound(rows))}


def log_rows(parsed: Parsed, chain: Chain) -> dict[str, pl.DataFrame]:
    """Return the `token_transfers` and `approvals` in logs, and the rows themselves as `logs`."""
    rows = placed(parsed, chain, dict.fromkeys(["hash", "token"])).rename({"token": "address", "input": "data"})
    logs = rows.select(*PLACE, "removed", *(LOGS.keys() - PLACE) & {*rows.collect_schema()}).collect(engine="in-memory")
    kept = sound(logs).remove(pl.col("removed")) if logs["removed"].any() else sound(logs)
    # Without an index, only a log's file tells a twin from a second copy.
    listings = kept.partition_by("file") if kept["log_index"].has_nulls() else [kept]
    decoded = [with_files(decode_logs(listing), listing) for listing in listings]
    found = {kind: pl.concat(facts[kind] for facts in decoded if kind in facts) for kind in set().union(*decoded)}
    if "token_transfers" in found:  # they stand beside the rows of exports, but on no line of their own
        unknown = {name: pl.lit(None, pl.String) for name in ("cause", "account", "unit", "created_address")}
        found["token_transfers"] = found["token_transfers"].with_columns(
            **unknown, line=pl.lit(None, pl.UInt32), blank=False, rounded=False
        )
    return {"logs": logs.select(PLACE)} | found


def _described(rows: pl.DataFrame) -> pl.DataFrame:
    decimals = pl.col("decimals")
    described = rows.select(
        "file", "token", "symbol", name="token_name", decimals=pl.when(decimals < 256).then(decimals).cast(pl.Int32)
    )
    return described.remove(pl.all_horizontal(pl.col("name", "symbol", "decimals").is_null())).unique(
        maintain_order=True
    )


def with_base_units(transfers: pl.DataFrame, tokens: pl.DataFrame, chain: Chain) -> pl.DataFrame:
    """Return the transfers with `whole_units` turned into `amount`, where the token's decimals are known."""
    if not transfers["whole_units"].count():
        return transfers
    decimals = dict(tokens.drop_nulls("decimals").select("token", "decimals").iter_rows())
    decimals |= {token: asset.decimals for token, asset in major_tokens(chain).items()}
    places = pl.col("token").replace_strict(decimals, default=None, return_dtype=pl.Int64)
    scaled = transfers.select(numbers.decimal(pl.col("whole_units"), places)).to_series()
    fits = ~scaled.str.contains(".", literal=True)
    return transfers.with_columns(
        amount=pl.when(fits).then(scaled).otherwise("amount"),
        whole_units=pl.when(fits).then(None).otherwise("whole_units"),
    )


def with_token_occurrences(transfers: pl.DataFrame) -> pl.DataFrame:
    """Return the transfers with identical ones numbered. Those of one ERC-1155 batch share a log's index."""
    quantity, exact = pl.coalesce("amount", "whole_units"), pl.col("amount_exact")
    about = pl.when(~exact).then(quantity).cast(pl.Float64).round_sig_figs(6)
    alike = [pl.col("token"), _TOKEN_ID, pl.when(exact).then(quantity), about]
    entry = pl.col("occurrence").fill_null(0) if "occurrence" in transfers.columns else pl.lit(0)
    in_batch = pl.when(pl.col("standard") == "erc1155").then(entry).otherwise(0)
    return numbered(transfers, alike, pl.col("log_index").cast(pl.Int64) * 2**32 + in_batch)
