"""What ties an account to a suspect. A stranger cannot make any of these ties cheaply.

In every link, `peer` is a suspect and `address` is the account that it reaches: guilt travels one step.
"""

from datetime import timedelta

import polars as pl
from polars import col

from phish_assets.chain.chains import Chain
from phish_assets.chain.facts import TIME, conform
from phish_assets.chain.tokens import usd_value
from phish_assets.detectors.finding import STEPS, findings_of
from phish_assets.detectors.registry import LINKED, detectors
from phish_assets.engine.policy import Policy
from phish_assets.frames import among
from phish_assets.investigation.network import Network
from phish_assets.investigation.payment_graph import MIN_COUNTED_USD, MIN_LINK_USD

LINKS = pl.Schema(
    {
        "address": pl.String(),
        "peer": pl.String(),
        "link": pl.String(),  # payment, cash_out, creator, gas_funder, drainer_split or same_transaction
        "via": pl.String(),  # the cash-out address, creator or funder that both share
        "usd": pl.Int64(),
        "since": TIME,  # when the chain first showed all of it
        "firm": pl.Boolean(),  # enough to accuse `address`, whose history is held; any other link only groups accounts
        "steps": pl.List(pl.Struct({"hash": pl.String(), "block_time": TIME})),
    }
)
LEAST_SHARE = 0.05  # of what an account received, or paid, for a link to rest on it
MOST_GAS_USD = 1_250
MIN_HANDED_ON = 0.25  # of all that an account paid, for its payment to a suspect to be a cash-out
MIN_SENDERS = 3  # of such an account
LONGEST_USE = timedelta(days=365)  # from the first user of a cash-out address to the last
MOST_STRANGERS = 4  # others that a funder, or a cash-out address whose history is not held, deals with
MOST_CONTRACTS = 10  # a suspect that creates more may be a factory that was flagged by mistake
MOST_PEERS = 3  # suspects kept for one account and one shared address, so that links grow with accounts, not pairs


def firm_links(
    network: Network,
    focus: pl.Series,
    findings: pl.DataFrame,
    reaching: pl.Series | None = None,
    with_evidence: bool = True,
) -> pl.DataFrame:
    """Return the links by payment, cash-out and creator that have an end among the `focus` accounts.

    With `reaching`, they are only those that accuse one of these accounts. Their evidence is most of the work.
    """
    network.load(focus)
    paid = [_payments(network, _handed_on(network, focus)), _cash_outs(network, focus)]
    links = pl.concat([*paid, _creators(network, focus)]).with_columns(firm=network.is_held("address"))
    # A victim is never accused: its money went the same way as the thief's.
    victims = findings.filter(among("kind", _link_names()))["victims"].explode().drop_nulls()
    innocent = network.is_cleared("address") | (among("address", victims) & ~network.is_suspect("address"))
    links = links.remove(innocent) if reaching is None else links.filter("firm", ~innocent, among("address", reaching))
    if not with_evidence:
        return links
    return pl.concat([links.filter(link="creator"), _with_evidence(network, links.remove(link="creator"))])


def in_coin(usd: pl.Expr, chain: Chain) -> pl.Expr:
    """Return dollars as an amount of the chain's coin, at the same rough rate that gave them."""
    return usd / usd_value(pl.lit(None, pl.String), pl.lit(1e18), chain)


def gas_funders(network: Network) -> pl.DataFrame:
    """Return links between suspects that one account set up with their first, small payment.

    Sharing a payer is weak evidence, and anyone can be an account's first payer, so it joins suspects only.
    """
    network.load(network.suspects["address"])
    received = network.pairs.filter(network.is_suspect("payee"))
    first = received.filter(col("since") == col("since").min().over("payee"), col("usd") <= MOST_GAS_USD)
    first = first.filter(among("payee", network.pairs["payer"]), pl.len().over("payer") > 1)
    funders = network.users(first["payer"]).filter(col("other_payers") <= MOST_STRANGERS)["address"]
    # An exchange is also paid by many, makes large payments, and pays honest accounts.
    given = network.pairs.filter(among("payer", funders)).join(first, ["payer", "payee"], "left", suffix="_first")
    dedicated = given.group_by("payer").agg(share=col("usd_first").sum() / col("usd").sum())
    funded = first.join(dedicated.filter(col("share") >= 0.5), "payer", "semi")
    sides = funded.select(address="payee", via="payer", usd="usd")
    links = _through_shared_address(network, sides).with_columns(link=pl.lit("gas_funder"), firm=False)
    return _with_evidence(network, conform(links, LINKS))


def shared_transactions(network: Network, findings: pl.DataFrame) -> pl.DataFrame:
    """Return links between the accounts that one transaction shows at work together, as in a drainer's split."""
    names = _link_names()
    steps = (
        findings.filter(among("kind", names))
        .filter(network.is_suspect("address"))
        .select("address", "kind", "evidence")
        .explode("evidence")
        .unnest("evidence")
        .drop_nulls("hash")
        .unique(["address", "kind", "hash"])
        .with_columns(peer=col("address").min().over("kind", "hash"))
        .filter(col("address") != col("peer"))
    )
    link = col("kind").replace_strict(names, return_dtype=pl.String)
    joined = steps.sort("block_time", "hash").group_by("address", "peer", link=link)
    return conform(
        joined.agg(steps=pl.struct("hash", "block_time").head(5), since=col("block_time").min()).with_columns(
            firm=False
        ),
        LINKS,
    )


def linked_findings(network: Network, links: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """Return a finding for each account with a firm link. Each step's `counterparty` is the suspect that caused it."""
    firm = links.filter("firm").join(network.suspects, left_on="peer", right_on="address")
    firm = firm.sort("blocked", "usd", "peer", "link", "via", descending=True, nulls_last=True)
    amount = in_coin(col("usd"), network.home.chain).round_sig_figs(3).cast(pl.String).str.strip_suffix(".0")
    worth = pl.format("about {} {}", amount, pl.lit(network.home.chain.coin))
    tie = (
        pl.when(link="payment")
        .then(pl.format("was paid {} by", worth))
        .when(link="cash_out")
        .then(pl.format("sent {} to {}, the cash-out address of", worth, "via"))
        .when(col("via").is_not_null())
        .then(pl.format("was created by {}, who also created", "via"))
        .otherwise(pl.lit("created or was created by"))
    )
    steps = firm.filter(pl.int_range(pl.len()).over("address") < MOST_PEERS).select(
        "address",
        "steps",
        role="link",
        score=pl.when("blocked").then(0.9).otherwise(0.8),
        shows=pl.format("{} {}, which is {}", tie, "peer", "cause"),
        counterparty="peer",
    )
    steps = steps.explode("steps").unnest("steps").with_columns(kind=pl.lit(LINKED), sign=pl.lit(LINKED))
    return findings_of(policy.apply(conform(steps, STEPS)))


def _link_names() -> dict[str, str]:
    """Return, by kind, what ties those whom one transaction accuses. A kind that rests on willing payments has none."""
    return {kind: detector.link for kind, detector in detectors().items() if detector.link}


def _handed_on(network: Network, focus: pl.Series) -> pl.DataFrame:
    """Return the pairs in which a suspect paid something of substance. Paying one is a victim's part."""
    back = network.pairs.select(payer="payee", payee="payer", returned="usd")
    return (
        network.pairs.filter(network.is_suspect("payer"), among("payer", focus) | among("payee", focus))
        .filter(col("usd") >= MIN_LINK_USD, network.is_suspect("payee") | network.is_held("payee"))
        .join(back, ["payer", "payee"], "left")
        # A refund, or a winner's prize that lures the next victim, is not the scam's own money moving on.
        .remove(~network.is_suspect("payee") & (4 * col("returned") >= col("usd")))
    )


def _payments(network: Network, paid: pl.DataFrame) -> pl.DataFrame:
    """A suspect paid another, or suspects supplied most of an account's money."""
    profiles = network.profiles(paid["payer"], paid["payee"]).remove("hub")
    paid = paid.filter(among("payer", profiles["address"])).join(profiles, left_on="payee", right_on="address")
    share = (col("usd") / col("received")).sum().over("payee")
    kept = paid.filter(pl.when(network.is_suspect("payee")).then(share >= LEAST_SHARE).otherwise(share >= 0.5))
    return conform(kept.select("usd", address="payee", peer="payer", link=pl.lit("payment")), LINKS)


def _sends(network: Network, chosen: pl.Expr) -> pl.DataFrame:
    """Return what suspects and held accounts paid to possible cash-out addresses."""
    plain = network.pairs.filter(chosen).filter(col("plain_usd") >= MIN_COUNTED_USD, ~network.is_cleared("payee"))
    users = plain.filter(network.is_suspect("payer") | network.is_held("payer"))
    return users.select(address="payer", via="payee", usd="plain_usd")


def _without_victims(network: Network, sides: pl.DataFrame) -> pl.DataFrame:
    """Who pays a suspect is its victim, unless it hands on much of what several private senders brought in."""
    may_be_victim = network.is_suspect("via") & ~network.is_suspect("address")
    doubtful = sides.filter(may_be_victim, col("usd") >= MIN_HANDED_ON * col("paid"))
    network.load(doubtful["address"])
    income = network.pairs.filter(among("payee", doubtful["address"]), col("usd") >= MIN_COUNTED_USD)
    private = among("payer", network.profiles(income["payer"]).remove("hub")["address"])
    takings = income.group_by("payee").agg(
        senders=private.sum(), share=col("usd").filter(private).sum() / col("usd").sum()
    )
    collectors = takings.filter(col("senders") >= MIN_SENDERS, col("share") >= 0.5)["payee"]
    return pl.concat([sides.remove(may_be_victim), doubtful.filter(among("address", collectors))])


def _cash_outs(network: Network, focus: pl.Series) -> pl.DataFrame:
    """An account and a suspect both sent much of their money to one address that few others use."""
    shared = network.users(_sends(network, among("payer", focus))["via"])
    # An exchange's wallet is paid by honest accounts too, is in use for years, and pays accounts all over the chain.
    shared = shared.filter(
        2 * col("suspect_payers") >= col("other_payers").clip(1),
        col("used_for") <= LONGEST_USE,
        col("held") | (col("payees") <= MOST_STRANGERS),
    )
    sides = (
        _sends(network, among("payee", shared["address"]))
        .join(shared.select("received", via="address"), "via")
        .filter(pl.len().over("via") > 1)
    )
    users = network.profiles(sides["address"]).remove("hub").select("address", "paid")
    sides = sides.join(users, "address").filter(col("usd") >= LEAST_SHARE * col("paid"))
    # A suspect must have put real money into the address, or it could frame the users of anyone's deposit address.
    by_suspects = col("usd").filter(network.is_suspect("address")).sum().over("via")
    sides = sides.filter(by_suspects >= MIN_LINK_USD, by_suspects >= LEAST_SHARE * col("received"))
    links = _through_shared_address(network, _without_victims(network, sides)).with_columns(link=pl.lit("cash_out"))
    return conform(links.filter(among("address", focus) | among("peer", focus)), LINKS)


def _creators(network: Network, focus: pl.Series) -> pl.DataFrame:
    """A contract and its creator are one party, and so are the contracts of one creator."""
    made = network.graph.creations
    creators = made.filter(among("address", focus) | among("creator", focus))["creator"]
    made = made.filter(among("creator", creators)).remove(network.is_cleared("creator"))
    # An exchange makes deposit contracts by the dozen, and some of its customers are scams.
    few_suspects = 3 * network.is_suspect("address").sum() < pl.len()
    is_factory = few_suspects & ((pl.len() > MOST_CONTRACTS) | ~network.is_suspect("creator").any())
    made = made.remove(is_factory.over("creator")).with_columns(steps=pl.concat_list(pl.struct("hash", "block_time")))
    by_suspects = made.filter(network.is_suspect("creator")).select("address", "steps", peer="creator")
    of_suspects = made.filter(network.is_suspect("address")).select("steps", address="creator", peer="address")
    sides = made.remove(network.is_suspect("creator")).select("address", "steps", via="creator", usd=0)
    siblings = _through_shared_address(network, sides).drop("usd")
    links = pl.concat([by_suspects, of_suspects, siblings], how="diagonal")
    return conform(
        links.with_columns(link=pl.lit("creator"), since=col("steps").list.first().struct["block_time"]), LINKS
    )


def _through_shared_address(network: Network, sides: pl.DataFrame) -> pl.DataFrame:
    """Return a link from each of the `sides` to the weightiest suspects among them that share its `via`."""
    suspects = sides.join(network.suspects, "address").sort("blocked", "usd", "address", descending=True)
    peers = suspects.filter(pl.int_range(pl.len()).over("via") < MOST_PEERS).select("via", peer="address")
    return sides.join(peers, "via").filter(col("address") != col("peer"))


def _with_evidence(network: Network, links: pl.DataFrame) -> pl.DataFrame:
    """Return the links with the largest transfers that make each of them."""
    if links.is_empty():
        return links
    numbered, is_funding = links.drop("steps", "since").with_row_index(), col("link") == "gas_funder"
    direct = numbered.filter(link="payment").select("index", payer="peer", payee="address")
    shared = numbered.drop_nulls("via").unpivot(["address", "peer"], index=["index", "link", "via"], value_name="end")
    legs = shared.select(
        "index",
        payer=pl.when(is_funding).then("via").otherwise("end"),
        payee=pl.when(is_funding).then("end").otherwise("via"),
    )
    legs = pl.concat([direct, legs])
    shown = legs.join(network.largest_transfers(legs), ["payer", "payee"]).sort("block_time", "hash")
    steps = shown.group_by("index").agg(steps=pl.struct("hash", "block_time"))
    begun = legs.join(network.pairs, ["payer", "payee"]).group_by("index").agg(col("since").max())
    return conform(numbered.join(steps, "index", "left").join(begun, "index", "left"), LINKS)
