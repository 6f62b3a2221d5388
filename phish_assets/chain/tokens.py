"""Each chain's coin and major tokens, and how amounts and hostile symbols are shown.

A token is its contract's address. Being absent here does not make a token counterfeit.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import polars as pl

from phish_assets.chain.chains import Chain
from phish_assets.chain.lettering import as_read

PERMIT2 = "0x000000000022d473030f116ddee9f6b43ac78ba3"
# Where payments in the coin itself appear as Transfer events (EIP-7708). It is no token.
COIN_EVENTS = ("0x" + "f" * 39 + "e",)
_SIMULATED_COIN = "0x" + "e" * 40  # eth_simulateV1's
_SYSTEM_COINS = {137: [f"0x{0x1010:040x}"], 324: [f"0x{0x800A:040x}"]}  # Polygon's and zkSync's
WRAPPED_COINS = {
    1: "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2",
    10: "0x4200000000000000000000000000000000000006",
    56: "0xbb4cdb9cbd36b01bd1cbaebf2de08d9173bc095c",
    137: "0x0d500b1d8e8ef31e21c99d1db9a6444d3adf1270",
    8453: "0x4200000000000000000000000000000000000006",
    42161: "0x82af49447d8a07e3bd95bd0d56f35241523fbab1",
}
UNLIMITED = 2**159  # an allowance this large is Permit2's or ERC-20's maximum, less what was spent
MOST_DECIMALS = 77  # that a uint256 has room for
NOMINAL_UNITS = 1000  # base units: a token's crumbs, or the price of an order that must have one
TEST_PAYMENT_USD = 0.01  # people do test an address with a few cents
DUST_USD = 10  # the bound of Tsuchiya et al. (USENIX Security 2025)
SUBSTANTIAL_USD = 100  # more than a stranger gives away to deceive
# Of what left. Our prices are rough, so a fair trade can look as poor as the first, and rarely as the second.
FAIR_SHARE, PITTANCE_SHARE = 1 / 3, 0.1
_LONGEST_SYMBOL = 24


@dataclass(frozen=True)
class Asset:
    symbol: str
    decimals: int
    substantial: float  # whole units worth very roughly 100 US dollars: an order of magnitude, not a price


_DOLLAR, _ETHER, _BITCOIN, _BNB, _POL = 100, 0.04, 0.0015, 0.2, 400
_COINS = {"ETH": _ETHER, "BNB": _BNB, "POL": _POL}
_MAJOR_TOKENS = {
    1: {
        "0xdac17f958d2ee523a2206206994597c13d831ec7": Asset("USDT", 6, _DOLLAR),
        "0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48": Asset("USDC", 6, _DOLLAR),
        "0x6b175474e89094c44da98b954eedeac495271d0f": Asset("DAI", 18, _DOLLAR),
        "0xdc035d45d973e3ec169d2276ddab16f1e407384f": Asset("USDS", 18, _DOLLAR),
        "0x4c9edd5852cd905f086c759e8383e09bff1e68b3": Asset("USDe", 18, _DOLLAR),
        "0x6c3ea9036406852006290770bedfcaba0e23a0e8": Asset("PYUSD", 6, _DOLLAR),
        "0x4fabb145d64652a948d72533023f6e7a623c7c53": Asset("BUSD", 18, _DOLLAR),
        "0x0000000000085d4780b73119b644ae5ecd22b376": Asset("TUSD", 18, _DOLLAR),
        "0x8e870d67f660d95d5be530380d0ec0bd388289e1": Asset("USDP", 18, _DOLLAR),
        "0x853d955acef822db058eb8505911ed77f175b99e": Asset("FRAX", 18, _DOLLAR),
        "0x1abaea1f7c830bd89acc67ec4af516284b1bc33c": Asset("EURC", 6, _DOLLAR),
        "0xc02aaa39b223fe8d0a0e5c4f27ead9083c756cc2": Asset("WETH", 18, _ETHER),
        "0xae7ab96520de3a18e5e111b5eaab095312d7fe84": Asset("stETH", 18, _ETHER),
        "0x7f39c581f595b53c5cb19bd0b3f8da6c935e2ca0": Asset("wstETH", 18, _ETHER),
        "0xae78736cd615f374d3085123a210448e74fc6393": Asset("rETH", 18, _ETHER),
        "0x2260fac5e5542a773aa44fbcfedf7c193bc2c599": Asset("WBTC", 8, _BITCOIN),
        "0xcbb7c0000ab88b473b1f5afd9ef808440eed33bf": Asset("cbBTC", 8, _BITCOIN),
        "0xb8c77482e45f1f44de1745f52c74426c631bdd52": Asset("BNB", 18, _BNB),
        "0x514910771af9ca656af840dff83e8264ecf986ca": Asset("LINK", 18, 8),
        "0x1f9840a85d5af5bf1d1762f925bdaddc4201f984": Asset("UNI", 18, 15),
        "0x7fc66500c84a76ad7e9c93437bfc5ac33e2ddae9": Asset("AAVE", 18, 0.7),
        "0x7d1afa7b718fb893db30a3abc0cfc608aacfebb0": Asset("MATIC", 18, _POL),
        "0x4d224452801aced8b2f0aebe155379bb5d594381": Asset("APE", 18, 100),
        "0x95ad61b0a150d79219dcf64e1e6cc01f0b64c4ce": Asset("SHIB", 18, 1e7),
        "0x6982508145454ce325ddbe47a25d4ec3d2311933": Asset("PEPE", 18, 2e7),
    },
    10: {
        "0x0b2c639c533813f4aa9d7837caf62653d097ff85": Asset("USDC", 6, _DOLLAR),
        "0x7f5c764cbc14f9669b88837ca1490cca17c31607": Asset("USDC.e", 6, _DOLLAR),
        "0x94b008aa00579c1307b0ef2c499ad98a8ce58e58": Asset("USDT", 6, _DOLLAR),
        "0xda10009cbd5d07dd0cecc66161fc93d7c9000da1": Asset("DAI", 18, _DOLLAR),
        "0x4200000000000000000000000000000000000006": Asset("WETH", 18, _ETHER),
        "0x68f180fcce6836688e9084f035309e29bf0a2095": Asset("WBTC", 8, _BITCOIN),
        "0x4200000000000000000000000000000000000042": Asset("OP", 18, 100),
    },
    56: {
        "0x55d398326f99059ff775485246999027b3197955": Asset("USDT", 18, _DOLLAR),
        "0x8ac76a51cc950d9822d68b83fe1ad97b32cd580d": Asset("USDC", 18, _DOLLAR),
        "0xe9e7cea3dedca5984780bafc599bd69add087d56": Asset("BUSD", 18, _DOLLAR),
        "0x1af3f329e8be154074d8769d1ffa4ee058b1dbc3": Asset("DAI", 18, _DOLLAR),
        "0xbb4cdb9cbd36b01bd1cbaebf2de08d9173bc095c": Asset("WBNB", 18, _BNB),
        "0x2170ed0880ac9a755fd29b2688956bd959f933f8": Asset("ETH", 18, _ETHER),
        "0x7130d2a12b9bcbfae4f2634d864a1ee1ce3ead9c": Asset("BTCB", 18, _BITCOIN),
    },
    137: {
        "0x3c499c542cef5e3811e1192ce70d8cc03d5c3359": Asset("USDC", 6, _DOLLAR),
        "0x2791bca1f2de4661ed88a30c99a7a9449aa84174": Asset("USDC.e", 6, _DOLLAR),
        "0xc2132d05d31c914a87c6611c10748aeb04b58e8f": Asset("USDT", 6, _DOLLAR),
        "0x8f3cf7ad23cd3cadbd9735aff958023239c6a063": Asset("DAI", 18, _DOLLAR),
        "0x0d500b1d8e8ef31e21c99d1db9a6444d3adf1270": Asset("WPOL", 18, _POL),
        "0x7ceb23fd6bc0add59e62ac25578270cff1b9f619": Asset("WETH", 18, _ETHER),
        "0x1bfd67037b42cf73acf2047067bd4f2c47d9bfd6": Asset("WBTC", 8, _BITCOIN),
    },
    8453: {
        "0x833589fcd6edb6e08f4c7c32d4f71b54bda02913": Asset("USDC", 6, _DOLLAR),
        "0xd9aaec86b65d86f6a7b5b1b0c42ffa531710b6ca": Asset("USDbC", 6, _DOLLAR),
        "0xfde4c96c8593536e31f229ea8f37b2ada2699bb2": Asset("USDT", 6, _DOLLAR),
        "0x50c5725949a6f0c72e6c4a641f24049a917db0cb": Asset("DAI", 18, _DOLLAR),
        "0x4200000000000000000000000000000000000006": Asset("WETH", 18, _ETHER),
        "0xcbb7c0000ab88b473b1f5afd9ef808440eed33bf": Asset("cbBTC", 8, _BITCOIN),
    },
    42161: {
        "0xaf88d065e77c8cc2239327c5edb3a432268e5831": Asset("USDC", 6, _DOLLAR),
        "0xff970a61a04b1ca14834a43f5de4533ebddb5cc8": Asset("USDC.e", 6, _DOLLAR),
        "0xfd086bc7cd5c481dcc9c85ebe478a1c0b69fcbb9": Asset("USDT", 6, _DOLLAR),
        "0xda10009cbd5d07dd0cecc66161fc93d7c9000da1": Asset("DAI", 18, _DOLLAR),
        "0x82af49447d8a07e3bd95bd0d56f35241523fbab1": Asset("WETH", 18, _ETHER),
        "0x2f2a2543b76a4166549f7aab2e75bef0aefc5b0f": Asset("WBTC", 8, _BITCOIN),
        "0x912ce59144191c1204e64559fe8253a0e49e6548": Asset("ARB", 18, 150),
    },
}


def major_tokens(chain: Chain) -> Mapping[str, Asset]:
    """Return the chain's major tokens by address. A chain that we do not know has none."""
    return _MAJOR_TOKENS.get(chain.id, {})


def wrapped_coin(chain: Chain) -> str | None:
    """Return the token that wraps the chain's coin one to one, if we know it."""
    return WRAPPED_COINS.get(chain.id)


def coin_as_token(chain: Chain) -> list[str]:
    """Return the addresses under which payments in the coin itself appear as a token's transfers."""
    return [*COIN_EVENTS, _SIMULATED_COIN, *_SYSTEM_COINS.get(chain.id, ())]


def coin_of(chain: Chain) -> Asset:
    return Asset(chain.coin, 18, _COINS.get(chain.coin, _DOLLAR))  # a coin of unknown price counts as a dollar


def known_asset(asset: str | None, chain: Chain) -> Asset | None:
    """Return what is known of a token, or of the chain's coin for None."""
    return coin_of(chain) if asset is None else major_tokens(chain).get(asset)


def usd_value(asset: pl.Expr, amount: pl.Expr, chain: Chain) -> pl.Expr:
    """Return very roughly how many US dollars an amount in base units is worth. A null asset is the chain's coin.

    It is null for all but the coin and the major tokens.
    """
    sizes = asset.fill_null("").replace_strict(_substantial_base_units(chain), default=None, return_dtype=pl.Float64)
    return SUBSTANTIAL_USD * (amount.cast(pl.Float64) / sizes)


def coin_usd(chain: Chain, wei: str = "value_wei") -> pl.Expr:
    """Return very roughly how many US dollars a column's amount of the chain's coin is worth."""
    return SUBSTANTIAL_USD * (pl.col(wei).cast(pl.Float64) / _substantial_base_units(chain)[""])


def base_unit_usd(asset: str | None, chain: Chain) -> float | None:
    """Return the `usd_value` of one base unit of an asset."""
    size = _substantial_base_units(chain).get(asset or "")
    return SUBSTANTIAL_USD / size if size else None


@cache
def _substantial_base_units(chain: Chain) -> dict[str, float]:
    assets = {"": coin_of(chain), **major_tokens(chain)}
    return {address: known.substantial * 10.0**known.decimals for address, known in assets.items()}


def whole_units(amount: str | int, decimals: int) -> str:
    """Return an amount in base units as exact decimal text in whole units, such as "1200.5"."""
    whole, fraction = divmod(int(amount), 10**decimals)
    return f"{whole}.{fraction:0{decimals}d}".rstrip("0").rstrip(".")


def show_amount(
    amount: str | int, asset: str | None, chain: Chain, symbol: str | None = None, decimals: int | None = None
) -> str:
    """Return an amount in base units as an analyst reads it, such as "1,200.5 USDT". A null asset is the coin.

    An amount with a decimal point is in whole tokens already.
    `symbol` and `decimals` are what a source said of the token. They count only where it is not a major one.
    """
    known, name = known_asset(asset, chain), show_asset(asset, chain, symbol)
    decimals = known.decimals if known else decimals
    if "." in str(amount):
        whole, _, fraction = str(amount).partition(".")
        amount, decimals = whole + fraction, len(fraction)
    if int(amount) >= UNLIMITED:
        return f"an unlimited amount of {name}"
    if decimals is None or not 0 <= decimals <= MOST_DECIMALS:
        return f"{int(amount):,} base unit{'' if int(amount) == 1 else 's'} of {name}"
    whole, _, fraction = whole_units(amount, decimals).partition(".")
    # Cut, never rounded up, to four digits after the point or after the fraction's leading zeros.
    kept = 4 + (len(fraction) - len(fraction.lstrip("0")) if whole == "0" else 0)
    number = f"{int(whole):,}.{fraction[:kept]}".rstrip("0").rstrip(".")
    return f"{number} {name}" if known else f"{number} of {name}"


def show_asset(asset: str | None, chain: Chain, symbol: str | None = None) -> str:
    """Return the symbol of the coin or of a major token. Any other token is named by its address, so none can pose."""
    if known := known_asset(asset, chain):
        return known.symbol
    return f'token {asset} ("{show_symbol(symbol)}")' if symbol else f"token {asset}"


def show_symbol(text: str) -> str:
    """Return a symbol or a name, cut short, with each hidden or look-alike character spelt out, as in <U+0422>."""
    plain = (
        character if " " <= character <= "~" and character not in '<>"`;' else f"<U+{ord(character):04X}>"
        for character in text[:_LONGEST_SYMBOL]
    )
    return "".join(plain) + ("..." if len(text) > _LONGEST_SYMBOL else "")


_DRAWN_LIKE_S = str.maketrans("$5", "ss")
_PUNCTUATION = re.compile(r"[^\w+]|_")  # is there to be overlooked, but honest tokens add a plus, as in ETH+


def imitated_symbol(token: str, symbol: str | None, chain: Chain) -> str | None:
    """Return the coin's or major token's symbol that another token's symbol reads as, or None."""
    if not symbol or token in major_tokens(chain):
        return None
    return _symbols_as_read(chain).get(_PUNCTUATION.sub("", as_read(symbol).translate(_DRAWN_LIKE_S)))


@cache
def _symbols_as_read(chain: Chain) -> dict[str, str]:
    return {known.symbol.lower(): known.symbol for known in (*major_tokens(chain).values(), coin_of(chain))}
