"""What Etherscan's tags say of an account: a business that many strangers pay for honest reasons, or sanctioned."""

import polars as pl

_TRADES = "exchange dex bridge fiat-gateway otc hot-wallet cold-wallet payments marketplace wbtc-merchant router"
_BUSINESSES = """
    abcc allbit ascendex bgogo binance bitcoin-suisse bitfinex bithumb bitmart bitmex bitpie bitstamp bittrex blockfi
    celsius-network changenow cobinhood coinbase coinbit coinhako coinlist coinmetro coinone coinsquare coss-io crex24
    crypto-com deribit digifinex ftx gate-io gbx gemini hitbtc hoo-com hotbit huobi idex korbit kraken kryptono kucoin
    latoken liquid maskex nexo okx opensea paribu poloniex quadrigacx remitano shapeshift tidex topbtc upbit wirex
    yunbi zb-com
"""
# An exchange's tag is also put on whoever robbed it.
_SUSPECT = (
    r"(?i)exploit|hack|heist|phish|scam|fake|drain|attack|thief|stolen|compromis|ponzi|spam|fishy|sanction|ofac"
    r"|blocked|take-action|high-risk|tornado|mixer"
)


def is_sanctioned(tags: pl.Expr) -> pl.Expr:
    return tags.str.contains(r"(?i)\b(ofac|sanctioned)\b").fill_null(False)


def is_service(name: pl.Expr, tags: pl.Expr) -> pl.Expr:
    is_business = tags.str.contains(rf"(^|\s)({'|'.join((_TRADES + _BUSINESSES).split())})(\s|$)")
    return (
        is_business & ~pl.concat_str(name, tags, separator=" ", ignore_nulls=True).str.contains(_SUSPECT)
    ).fill_null(False)
