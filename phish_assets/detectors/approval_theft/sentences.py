"""What each step shows, as a predicate of its address."""

import polars as pl
from polars import col

from phish_assets.detectors.approval_theft.pulls import is_permit
from phish_assets.wording import counted_column

_way, _role = col("way"), col("role")
_goods = pl.when("nft").then(pl.lit("NFTs")).otherwise(pl.lit("tokens"))
_percent = col("percent").cast(pl.String).str.strip_suffix(".0")
_portion = pl.format("{}% of ", _percent).fill_null("")

_verb = pl.when(~col("happened")).then(pl.lit("tried to take")).otherwise(pl.lit("took"))
_means = (
    pl.when(_way == "order")
    .then(pl.lit(" through marketplace orders at no price,"))
    .when("nested")
    .then(pl.format(" through contract {},", "contract"))
    .otherwise(pl.lit(""))
)
_destination = (
    pl.when(col("percent").is_not_null())
    .then(pl.format("and gave {}% of them to {}, as in a drainer's split", _percent, "counterparty"))
    .when(col("counterparty") == col("caller"))
    .then(pl.lit("for itself"))
    .otherwise(pl.format("for {}", "counterparty"))
)
of_pull = (
    pl.when(_role == "contract")
    .then(pl.format("is the contract through which {} took other people's {}", "caller", _goods))
    .when(sign="named_receiver")
    .then(
        pl.format("is named to receive {}the {} that {} took, which a stranger could feign", _portion, _goods, "caller")
    )
    .when(_role == "receiver")
    .then(pl.format("received {}the {} that {} took from other people", _portion, _goods, "caller"))
    .when(is_permit)
    .then(pl.format("used other people's signed permits, which let {} spend their tokens", "counterparty"))
    .otherwise(pl.format("{} other people's {}{} {}", _verb, _goods, _means, _destination))
)

_CONSENTS = {
    "unnamed_approval": "had just given an approval",
    **dict.fromkeys(["permit", "permit_or_sale"], "had approved a contract through which a signature is enough"),
    "order": "had approved a marketplace",
}
_WOULD_SETTLE = {
    "returned": "Something came back: the day's prices would settle whether this was a trade",
    "nft_transfers": "It may have paid for a bid: an export of NFT transfers would show whether one came back",
    "transactions": "It lies outside the time that the export of transactions spans: an export that covers it would "
    "show whether the owner sent it",
    "internal_transfers": "An export of internal transactions would show whether it was paid for, and the "
    "transaction's call data whether the owner signed for this receiver",
}
_UNLESS_SOLD = "and got nothing back, unless an export of internal transactions shows a price"
_consent = pl.coalesce(
    pl.when(_way == "takeover").then(pl.format("had just given {} control of its wallet", "contract")),
    _way.replace_strict(_CONSENTS, default=None, return_dtype=pl.String),
    pl.format("had approved {}", "contract"),
    pl.lit("probably signed a permit or an order"),
)
_call_data = "The transaction's call data would show whether the owner signed for this receiver"
_settles = col("doubt").replace_strict(_WOULD_SETTLE, default=_call_data, return_dtype=pl.String)
of_outflow = (
    pl.when(sign="unexplained")
    .then(pl.format("received {} in a transaction that their owner is not known to have sent. {}", _goods, _settles))
    .when(sign="drained_or_sold")
    .then(pl.format("received {}{} pulled from an owner who {}, {}", _portion, _goods, _consent, pl.lit(_UNLESS_SOLD)))
    .when(_role == "receiver")
    .then(pl.format("received {}{} pulled from an owner who {} and got nothing back", _portion, _goods, _consent))
    .when(_way == "takeover")
    .then(pl.format("was given control of a wallet whose {} then left, for nothing", _goods))
    .otherwise(
        pl.format("was approved to spend {} that were then pulled from their owner, who got nothing back", _goods)
    )
)

of_handover = (
    pl.when(sign="unexplained")
    .then(
        pl.lit("received several assets in one batch that their owner signed. Only the owner knows if that was meant")
    )
    .when(_way == "batch")
    .then(pl.format("received {}several assets in one batch that their owner signed, and gave nothing back", _portion))
    .when(_way == "control")
    .then(pl.format("was given control of {}", pl.coalesce("contract", pl.lit("a contract"))))
    .when(_role == "controller")
    .then(pl.lit("took a wallet's assets as its module, and gave nothing back"))
    .otherwise(pl.format("received {}what a wallet's module took from it", _portion))
)

of_approval = pl.lit("was approved, as a new account, by many unrelated owners who did not go on to use it")

of_sale = (
    pl.when("nft")
    .then(
        pl.format(
            "offered or passed on NFTs of {}, though it had {} paid or bid for any",
            counted_column("count", "collection"),
            pl.when(_way == "never_bought").then(pl.lit("never")).otherwise(pl.lit("hardly ever")),
        )
    )
    .otherwise(pl.format("was sent tokens by {} senders, and put them up for sale within a week", "count"))
)
