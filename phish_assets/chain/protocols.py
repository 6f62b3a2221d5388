"""The functions by which widely used contracts are called."""

from eth_hash.auto import keccak

from phish_assets.chain.wallets import BUNDLES, WALLET_CALLS


def selectors(*signatures: str) -> list[str]:
    return [f"0x{keccak(signature.encode())[:4].hex()}" for signature in signatures]


# Calls whose data holds other people's transfers and permits for honest reasons.
HONEST_WRAPPERS = [
    *(f"0x{selector}" for selector in (*WALLET_CALLS, *BUNDLES)),
    "0xab834bab",  # OpenSea's Wyvern: atomicMatch_
    "0x13d79a0b",  # CoW Protocol: settle
    *selectors("executeSignatures(bytes,bytes)", "safeExecuteSignaturesWithAutoGasLimit(bytes,bytes)"),  # bridges
]

# Deposits into Tornado Cash: into a pool, through its router, and through its helper for other chains.
MIXER_DEPOSITS = [*selectors("deposit(bytes32)", "deposit(address,bytes32,bytes)"), "0x3ace4765"]

# Paid calls that swap, wrap, bridge or mix the coin. Any other paid call may have bought or minted an NFT.
BUYS_NO_NFT = [
    *MIXER_DEPOSITS,
    *selectors(
        "deposit()",
        "depositEtherFor(address)",
        "swapExactETHForTokens(uint256,address[],address,uint256)",
        "swapETHForExactTokens(uint256,address[],address,uint256)",
        "swap(string,address,uint256,bytes)",
        "multicall(uint256,bytes[])",
        "unoswap(address,uint256,uint256,bytes32[])",
        "uniswapV3Swap(uint256,uint256,uint256[])",
    ),
]

# Wrapping the coin, or paying it into Blur's pool, is how a bid for an NFT is funded.
FUNDS_BIDS = selectors("deposit()", "deposit(address)")

# OpenSea's SeaDrop mints for many collections, often for nothing.
FREE_MINTS = selectors("mintPublic(address,address,address,uint256)")
