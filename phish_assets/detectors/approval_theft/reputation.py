"""What blocks and histories show of each spender and contract: its age, its users, and what they got back."""

from collections.abc import Iterator

import polars as pl
from polars import col

from phish_assets.chain.effects import BY_OWNER
from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.known_contracts import SHARED_CONTRACTS
from phish_assets.chain.tokens import DUST_USD, FAIR_SHARE, major_tokens
from phish_assets.detectors.approval_theft.pulls import PULL_SIGNS
from phish_assets.detectors.detector import EVIDENCE, Unit
from phish_assets.frames import among

ESTABLISHED_USERS = 5
REPUTATION = pl.Schema(
    {
        "address": pl.String(),
        "first_seen": TIME,
        "last_seen": TIME,
        "approvers": pl.Int64(),  # owners who approved it
        "repaid": pl.Int64(),  # users who gave it a token and got something back
        "unpaid": pl.Int64(),  # owners from whom it pulled for nothing
        "regulars": pl.Int64(),  # of those, the ones whom it pulled from on three days or more, as a biller does
        "established": pl.Boolean(),
    }
)
# The columns of evidence that it is made from.
DEALINGS = pl.Schema(
    {name: EVIDENCE[name] for name in ("sign", "address", "role", "victim", "counterparty", "block_time", "amount")}
)
_REGULAR_DAYS = 3


def observe_dealings(unit: Unit) -> Iterator[pl.DataFrame]:
    """Yield who approved whom, and whose own call of a contract gave it a token and got something back."""
    given = unit.grants.filter(col("amount") != "0", ~among("spender", SHARED_CONTRACTS))
    if given.height:
        calls = unit.facts["calls"].filter(among("hash", given["hash"])).select("hash", "from_address", "to_address")
        given = given.join(calls, on="hash", how="left")
        own = (col("owner") == col("from_address")) | (col("owner") == col("to_address"))
        believed = given.filter(own | among("token", major_tokens(unit.chain)))
        yield believed.select(
            "hash", "block_time", sign=pl.lit("approval_given"), address="spender", counterparty="owner", asset="token"
        )
    logged = unit.effects.lazy().filter(col("seen_in") != "transaction", "happened", col("amount") != "0")
    paid = logged.filter(
        among("consent", BY_OWNER), col("from_address") == col("sender"), col("asset") != col("contract")
    )
    paid = paid.filter(~among("contract", SHARED_CONTRACTS), col("usd").fill_null(DUST_USD) >= DUST_USD)
    got = logged.filter(col("to_address") == col("sender")).select("hash", got="usd")
    paid = paid.group_by("hash", "block_time", address="contract", counterparty="sender").agg(col("usd").sum())
    fair = paid.join(got, on="hash").filter(col("got").is_null() | (col("got") >= FAIR_SHARE * col("usd")))
    yield fair.drop("usd", "got").unique().with_columns(sign=pl.lit("fair_return")).collect(engine="in-memory")


def reputations(evidence: pl.DataFrame) -> pl.DataFrame:
    """Return the REPUTATION of each spender, caller and contract in the detector's evidence.

    It is established once enough users were repaid or are regulars, and they are most of those it took from.
    """
    sign = col("sign")
    is_pull = sign.is_in(PULL_SIGNS) & (col("role") != "receiver") & col("amount").is_not_null()
    rows = evidence.lazy().filter(is_pull | sign.is_in(["approval_given", "fair_return"]))
    users = rows.group_by("address", user=pl.coalesce("victim", "counterparty")).agg(
        first_seen=col("block_time").min(),
        last_seen=col("block_time").max(),
        approvers=(sign == "approval_given").any(),
        repaid=(sign == "fair_return").any(),
        unpaid=is_pull.any(),
        regulars=col("block_time").dt.date().filter(is_pull).n_unique() >= _REGULAR_DAYS,
    )
    counts = users.group_by("address").agg(
        col("first_seen").min(),
        col("last_seen").max(),
        col("approvers", "repaid", "unpaid", "regulars").sum().cast(pl.Int64),
    )
    content = col("repaid") + col("regulars")
    established = (content >= ESTABLISHED_USERS) & (content >= col("unpaid") - col("regulars"))
    return conform(counts.with_columns(established=established), REPUTATION).collect(engine="in-memory")
