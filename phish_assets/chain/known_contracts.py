"""Contracts that wallets' users deal with every day, by name. Being absent here says nothing against a contract."""

from phish_assets.chain.tokens import PERMIT2

MULTICALL3 = "0xca11bde05977b3631167028862be2a173976ca11"  # it calls anything for anyone
BLUR_POOL = "0x0000000000a39bb272e79075ade125fd351887ac"  # a token that stands for the coin, one to one

# An approval to these is spent by whoever holds a signature or, for Multicall3, by anyone.
_OPEN_TO_ALL = {"Permit2": [PERMIT2], "Multicall3": [MULTICALL3]}

# Marketplaces and exchanges through which others fill the orders that an owner signed.
_ORDER_BOOKS = {
    "OpenSea": ["0x1e0049783f008a0085193e00003d00cd54003c71", "0xe5c783ee536cf5e63e792988335c4255169be4e1"],
    "Seaport": [
        "0x00000000006c3852cbef3e08e8df289169ede581",
        "0x00000000000001ad428e4906ae43d8f9852d0dd6",
        "0x00000000000000adc04c56bf30ac9d3c0aaf14dc",
        "0x0000000000000068f116a894984e2db1123eb395",
    ],
    "Blur": [
        "0x000000000000ad05ccc4f10045630fb830b95127",
        "0xb2ecfe4e4d61f8790bbb9de2d1259b9e2410cea5",
        "0x00000000000111abe46ff893f3b2fdf1f759a8a8",
        "0x2f18f339620a63e43f0839eeb18d7de1e1be4dfb",
    ],
    "LooksRare": [
        "0x59728544b08ab483533076417fbbb2fd0b17ce3a",
        "0xf42aa99f011a1fa7cda90e5e98b277e306bca83e",
        "0xfed24ec7e22f573c2e08aef55aa6797ca2b3a051",
    ],
    "X2Y2": ["0xf849de01b080adc3a814fabe1e2087475cf2e354"],
    "Rarible": ["0x4fee7b061c97c9c496b01dbce9cdb10c02f0a0be", "0xb8e4526e0da700e9ef1f879af713d691f81507d8"],
    "Element": ["0x20f780a973856b93f63670377900c1d2a50a77c4"],
    "Tokenlon": ["0x8a42d311d282bfcaa5133b2de0a8bcdbecea3073"],
    "0x": ["0xdef1c0ded9bec7f1a1670819833240f027b25eff", "0x95e6f48254609a6ee006f7d493c8e5fb97094cef"],
    "CoW Protocol": ["0x9008d19f58aabd9ed0d60971565aa8510560ab41", "0xc92e8bdf79f0507f65a392b0ab4667716bfe0110"],
    "UniswapX": ["0x6000da47483062a0d734ba3dc7576ce6a0b645c4", "0x00000011f84b9aa48e5f8aa8b9897600006289be"],
    "1inch": [
        "0x11111112542d85b3ef69ae05771c2dccff4faa26",
        "0x1111111254fb6c44bac0bed2854e76f90643097d",
        "0x1111111254eeb25477b68fb85ed929f73a960582",
        "0x111111125421ca6dc452d289314280a0f8842a65",
    ],
}

# They move only their caller's assets.
_ROUTERS = {
    "Uniswap": [
        "0x7a250d5630b4cf539739df2c5dacb4c659f2488d",
        "0xe592427a0aece92de3edee1f18e0157c05861564",
        "0x68b3465833fb72a70ecdf485e0e4c7bd8665fc45",
        "0xef1c6e67703c7bd7107eed8303fbe6ec2554bf6b",
        "0x3fc91a3afd70395cd496c647d5a6cc9d4b2b7fad",
        "0x66a9893cc07d91d95644aedd05d03f95e1dba8af",
    ],
    "0x": ["0x0000000000001ff3684f28c67538d4d072c22734"],
    "ParaSwap": [
        "0x216b4b4ba9f3e719726886d34a177484278bfcae",
        "0xdef171fe48cf0115b1d80b88dc8eab59176fee57",
        "0x6a000f20005980200259b80c5102003040001068",
    ],
    "MetaMask Swaps": ["0x881d40237659c251811cec9c364ef91dc08d300c"],
    "OKX DEX": ["0x40aa958dd87fc8305b97f2ba922cddca374bcd7f"],
    "Binance Wallet": ["0xb300000b72deaeb607a12d5f54773d1c19c7028d"],
    "Rainbow": ["0x00000000009726632680fb29d3f7a9734e3010e2"],
    "KyberSwap": ["0x6131b5fae19ea4f9d964eac0408e4408b66337b5"],
    "Odos": ["0xcf5540fffcdc3d510b18bfca6d2b9987b0772559"],
    "OpenOcean": ["0x6352a56caadc4f1e25cd6c75970fa768a3304e64"],
    "SushiSwap": ["0xd9e1ce17f2641f24ae83637ab66a2cca9c378b9f"],
    "PancakeSwap": ["0x13f4ea83d0bd40e75c8222255bc855a974568dd4"],
    "Maestro": ["0x80a64c6d7f12c47b7c66c5b4e20e72bc1fcd5d9e"],
    "OpenSea's bulk transfers": ["0x0000000000c2d145a2526bd8c716263bfebe1a72"],
}

# Bridges, lenders, staking pools and the like, which may take a deposit and hand over no token for it.
_DEPOSITORIES = {
    "Uniswap's positions": ["0xc36442b4a4522e871399cd717abdd847ab11fe88"],
    "Balancer": ["0xba12222222228d8ba445958a75a0704d566bf2c8"],
    "Pendle": ["0x888888888889758f76e7103c6cbf23abbf58f946"],
    "Aave": ["0x7d2768de32b0b80b7a3454c06bdac94a69ddc7a9", "0x87870bca3f3fd6335c3f4ce8392d69350b4fa4e2"],
    "Spark": ["0xc13e21b648a5ee794902342038ff3adab66be987"],
    "Compound": ["0xc3d688b66703497daa19211eedff47f25384cdc3"],
    "Morpho": ["0xbbbbbbbbbb9cc5e90e3b3af64bdaf62c37eeffcb"],
    "Lido": ["0x889edc2edab5f40e902b864ad4d7ade8e412f9b1", "0x7f39c581f595b53c5cb19bd0b3f8da6c935e2ca0"],
    "EigenLayer": ["0x858646372cc42e1a627fce94aa7a7033e7cf075a"],
    "the beacon chain's deposits": ["0x00000000219ab540356cbb839cbe05303d7705fa"],
    "Blur's pool": [BLUR_POOL],
    "Disperse": ["0xd152f549545093347a162dce210e7293f1452150"],
    "LI.FI": ["0x1231deb6f5749ef6ce6943a275a1d3e7486f4eae"],
    "Socket": ["0x3a23f943181408eac424116af7b7790c94cb97a5"],
    "Across": ["0x5c7bcd6e7de5423a257d81b442095a1a6ced35c5"],
    "Stargate": ["0x8731d54e9d02c286767d56ac03e8037c07e01e98"],
    "Wormhole": ["0x3ee18b2214aff97000d974cf647e7c347e8fa585"],
    "THORChain": ["0xd37bbe5744d730a1d98d8dc97c42f0ca46ad7146"],
    "MetaMask Bridge": ["0x0439e60f02a8900a951603950d8d4527f400c3f1"],
    "Circle's bridge": ["0xbd3fa81b58ba92a82136038b25adec7066af3155"],
    "Arbitrum's bridge": [
        "0x4dbd4fc535ac27206064b68ffcf827b0a60bab3f",
        "0x72ce9c846789fdb6fc1f34ac4ad25dd9ef7031ef",
        "0xa3a7b6f88361f48403514059f1f16c8e78d60eec",
    ],
    "Optimism's bridge": ["0x99c9fc46f92e8a1c0dec1b1747d010903e884be1"],
    "Base's bridge": ["0x3154cf16ccdb4c6d922629664174b904d80f2c35", "0x49048044d57e1c92a77f79988d21fa8faf74e97e"],
    "Polygon's bridge": ["0xa0c68c638235ee32657e8f720a23cec1bfc77c77", "0x40ec5b33f54e0e8a33a975908c5ba1c14e5bbbdf"],
}


def _by_address(contracts: dict[str, list[str]]) -> dict[str, str]:
    return {address: name for name, addresses in contracts.items() for address in addresses}


OPEN_TO_ALL, ORDER_BOOKS, DEPOSITORIES = map(_by_address, (_OPEN_TO_ALL, _ORDER_BOOKS, _DEPOSITORIES))
# The name of each by its address. Anyone may use them, so what one user does says nothing of them.
SHARED_CONTRACTS = OPEN_TO_ALL | ORDER_BOOKS | _by_address(_ROUTERS) | DEPOSITORIES

# The code to which wallets delegate their users' accounts (EIP-7702).
WALLET_DELEGATES = (
    "0x63c0c19a282a1b52b07dd5a65b58948a07dae32b",  # MetaMask
    "0x5a7fc11397e9a8ad41bf10bf13f22b0a63f96f6d",  # Ambire
    "0x000000009b1d0af20d8c6d0a44e162d11f9b8f00",  # Uniswap's Calibur
    "0xe6cae83bde06e4c305530e199d7217f42808555b",  # Simple7702Account
    "0x69007702764179f14f51cdce752f4f775d74e139",  # Alchemy
    "0x7702cb554e6bfb442cb743a7df23154544a7176c",  # Coinbase
    "0xd6cedde84be40893d153be9d467cd6ad37875b28",  # ZeroDev's Kernel
)

# The libraries whose code a Safe runs as its own in order to send a batch.
SAFE_MULTI_SENDS = (
    "0x8d29be29923b68abfdd21e541b9374737b49cdad",  # 1.1.1
    "0xa238cbeb142c10ef7ad8442c6d1f9e89e07e7761",  # 1.3.0
    "0x998739bfdaadde7c933b942a68053933098f9eda",
    "0x40a2accbd92bca938b02010e17a5b8929b49130d",  # 1.3.0, calls only
    "0xa1dabef33b3b82c7814b6d82a79e50f4ac44102b",
    "0x38869bf66a61cf6bdb996a6ae40d5853fd43b526",  # 1.4.1
    "0x9641d764fc13c8b624c04430c7356c1c7c8102e2",  # 1.4.1, calls only
)
