"""Call data and logs as eth-abi encodes them, from signatures alone: no constant is shared with the decoders."""

from eth_abi import encode
from eth_hash.auto import keccak
from hypothesis import strategies as st

ADDRESSES = st.binary(min_size=20, max_size=20).map(lambda raw: "0x" + raw.hex())
UINT256 = st.one_of(st.integers(0, 2**256 - 1), st.sampled_from([0, 1, 2**127 - 1, 2**127, 2**128, 2**256 - 1]))


def address(seed):
    return "0x" + keccak(str(seed).encode())[:20].hex()


def topic(signature):
    return "0x" + keccak(signature.encode()).hex()


def call(name, types, *arguments):
    return keccak(f"{name}({','.join(types)})".encode())[:4] + encode(types, arguments)


def log(name, types, arguments, indexed, emitter):
    topics = ["0x" + encode([kind], [value]).hex() for kind, value in zip(types[:indexed], arguments, strict=False)]
    topics = [topic(f"{name}({','.join(types)})"), *topics, None, None, None]
    data = "0x" + encode(types[indexed:], arguments[indexed:]).hex()
    return {"address": emitter, "data": data, **{f"topic{index}": topics[index] for index in range(4)}}
