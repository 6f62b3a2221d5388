"""What a scan could not see. An all-clear is worth only as much as the files behind it."""

from collections.abc import Iterator, Set
from datetime import timedelta

import polars as pl
from polars import col

from phish_assets.chain.chains import MAINNET, Chain
from phish_assets.chain.token_facts import Facts
from phish_assets.wording import counted

_UNSEEN_WITHOUT = {
    "token_transfers": "No token transfers were read, so counterfeit tokens and whatever only logs show are unseen.",
    "calls": "No call data or method names were read, so lures and the senders of token transfers are unseen.",
}
# Each export of an account, and what is unknown without it.
_EXPORTS = {
    "transactions": ("transactions", "its own payments cannot be told from thefts"),
    "token_transfers": ("token transfers", "tokens that others took are unseen"),
    "nft_transfers": ("NFT transfers", "NFTs that others took are unseen"),
    "internal_transfers": ("internal transactions", "what contracts paid it or took from it is unseen"),
}
_SLACK = timedelta(days=1)


def blind_spots(kinds: Set[str], chain: Chain) -> list[str]:
    """Return a sentence for each thing that a scan of these kinds of fact, on this chain, cannot see."""
    sentences = [sentence for kind, sentence in _UNSEEN_WITHOUT.items() if kinds and kind not in kinds]
    if chain.id != MAINNET.id:
        sentences.append(
            f"Scanned as {chain.name}. The payment model, which scores suspects, was trained on mainnet only."
        )
    return sentences


def missing_exports(facts: Facts) -> list[str]:
    """Return a sentence for each of the accounts' exports that is missing, cut short, or ends before another."""
    own = (
        facts["coverage"].filter(col("complete") | col("until").is_not_null()).with_columns(kind=pl.lit("transactions"))
    )
    spans = pl.concat([facts["fact_coverage"], own], how="diagonal").filter(col("kind").is_in(list(_EXPORTS)))
    accounts = facts["coverage"].select("address").join(_last_seen(facts), on="address", how="left")
    return [
        sentence
        for kind in _EXPORTS
        for sentence in _gaps(kind, accounts.join(spans.filter(kind=kind), on="address", how="left"))
    ]


def _last_seen(facts: Facts) -> pl.DataFrame:
    """Return when each account's token exports last show something leave it, and when it last called a token."""
    left = facts["token_transfers"].filter(col("amount").ne_missing("0")).group_by(address="from_address")
    asked = facts["call_actions"].filter(col("action") == "transfer", col("failed").ne_missing(True), ~col("nested"))
    return left.agg(tokens_left=col("block_time").max()).join(
        asked.group_by(address="caller").agg(tokens_sent=col("block_time").max()), "address", "full", coalesce=True
    )


def _gaps(kind: str, accounts: pl.DataFrame) -> Iterator[str]:
    name, unseen = _EXPORTS[kind]

    def whose(rows: pl.DataFrame) -> str:
        return "" if accounts.height == 1 else f" for {counted(rows.height, 'account')}"

    if (missing := accounts.filter(col("kind").is_null())).height:
        yield f"The export of {name} is missing{whose(missing)}, so {unseen}."
    if (cut := accounts.filter(~col("complete"))).height:
        yield f"The export of {name} is cut short{whose(cut)}, so beyond its end {unseen}."
    later = {"transactions": "tokens_left", "token_transfers": "tokens_sent"}.get(kind)
    if later and (short := accounts.filter("complete", col(later) > col("until") + _SLACK)).height:
        end, other = short["until"].sort()[0], short[later].sort()[-1]
        yield (
            f"The export of {name} ends on {end:%Y-%m-%d}{whose(short)}, and another goes on to {other:%Y-%m-%d}. "
            f"If it is too short, then after its end {unseen}."
        )
