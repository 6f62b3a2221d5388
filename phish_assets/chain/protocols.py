"""Facts about widely used contracts: functions by which they are called, and addresses, the same on most chains."""

from eth_hash.auto import keccak

from phish_assets.chain.tokens import PERMIT2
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

# An approval to these is spent by whoever holds a signature or, for Multicall3, by anyone.
OPEN_TO_ALL = [PERMIT2, "0xca11bde05977b3631167028862be2a173976ca11"]

# Marketplaces and exchanges through which others fill the orders that an owner signed.
ORDER_BOOKS = [
    "0x1e0049783f008a0085193e00003d00cd54003c71",  # OpenSea: conduit
    "0xe5c783ee536cf5e63e792988335c4255169be4e1",  # OpenSea: Wyvern's token proxy
    "0x00000000006c3852cbef3e08e8df289169ede581",  # Seaport 1.1
    "0x00000000000001ad428e4906ae43d8f9852d0dd6",  # Seaport 1.4
    "0x00000000000000adc04c56bf30ac9d3c0aaf14dc",  # Seaport 1.5
    "0x0000000000000068f116a894984e2db1123eb395",  # Seaport 1.6
    "0x000000000000ad05ccc4f10045630fb830b95127",  # Blur: exchange
    "0xb2ecfe4e4d61f8790bbb9de2d1259b9e2410cea5",  # Blur: second exchange
    "0x00000000000111abe46ff893f3b2fdf1f759a8a8",  # Blur: delegate
    "0x2f18f339620a63e43f0839eeb18d7de1e1be4dfb",  # Blur: second delegate
    "0x59728544b08ab483533076417fbbb2fd0b17ce3a",  # LooksRare: exchange
    "0xf42aa99f011a1fa7cda90e5e98b277e306bca83e",  # LooksRare: ERC-721
    "0xfed24ec7e22f573c2e08aef55aa6797ca2b3a051",  # LooksRare: ERC-1155
    "0xf849de01b080adc3a814fabe1e2087475cf2e354",  # X2Y2
    "0x4fee7b061c97c9c496b01dbce9cdb10c02f0a0be",  # Rarible: NFTs
    "0xb8e4526e0da700e9ef1f879af713d691f81507d8",  # Rarible: ERC-20
    "0x8a42d311d282bfcaa5133b2de0a8bcdbecea3073",  # Tokenlon
    "0x95e6f48254609a6ee006f7d493c8e5fb97094cef",  # 0x: ERC-20 proxy
    "0x9008d19f58aabd9ed0d60971565aa8510560ab41",  # CoW Protocol: settlement
    "0xc92e8bdf79f0507f65a392b0ab4667716bfe0110",  # CoW Protocol: vault relayer
    "0x11111112542d85b3ef69ae05771c2dccff4faa26",  # 1inch 3
    "0x1111111254fb6c44bac0bed2854e76f90643097d",  # 1inch 4
    "0x1111111254eeb25477b68fb85ed929f73a960582",  # 1inch 5
    "0x111111125421ca6dc452d289314280a0f8842a65",  # 1inch 6
    "0xdef1c0ded9bec7f1a1670819833240f027b25eff",  # 0x: exchange proxy
]
# These, and the routers that move only their caller's assets: anyone may use them all.
SHARED_CONTRACTS = [
    *OPEN_TO_ALL,
    *ORDER_BOOKS,
    "0x0000000000c2d145a2526bd8c716263bfebe1a72",  # OpenSea: bulk transfers
    "0x0000000000001ff3684f28c67538d4d072c22734",  # 0x: allowance holder
    "0x7a250d5630b4cf539739df2c5dacb4c659f2488d",  # Uniswap 2
    "0xe592427a0aece92de3edee1f18e0157c05861564",  # Uniswap 3
    "0x68b3465833fb72a70ecdf485e0e4c7bd8665fc45",  # Uniswap 3, second router
    "0x881d40237659c251811cec9c364ef91dc08d300c",  # MetaMask swaps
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
