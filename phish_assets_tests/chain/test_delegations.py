import json

import polars as pl
import pytest
import rlp
from eth_hash.auto import keccak
from eth_keys import keys
from eth_keys.constants import SECPK1_N

from phish_assets.chain.delegations import decode_authorizations
from phish_assets_tests.chain.encoding import address

KEY, DELEGATE = keys.PrivateKey(b"k" * 32), address(1)
SIGNATURE = KEY.sign_msg_hash(keccak(b"\5" + rlp.encode([0, bytes.fromhex(DELEGATE[2:]), 3])))
SIGNED = {"chainId": 0, "nonce": 3, "yParity": SIGNATURE.v, "r": SIGNATURE.r, "s": SIGNATURE.s}


def as_a_node_gives_it(**changes):
    return {"address": DELEGATE, **{name: hex(number) for name, number in (SIGNED | changes).items()}}


def delegations(authorizations):
    rows = pl.DataFrame({"hash": ["0x1"], "from_address": [address(2)], "authorization_list": [authorizations]})
    return (
        decode_authorizations(rows)["delegations"].select("position", "signer", "delegate", "chain_id", "nonce").rows()
    )


def test_invalid_authorizations_are_skipped_and_the_others_keep_their_position():
    malleated = as_a_node_gives_it(s=SECPK1_N - SIGNATURE.s, yParity=1 - SIGNATURE.v)
    listed = [malleated, as_a_node_gives_it(yParity=27), as_a_node_gives_it(r=0), None, as_a_node_gives_it()]
    assert delegations(json.dumps(listed)) == [(4, KEY.public_key.to_address(), DELEGATE, 0, 3)]


def test_a_dumps_structs_are_read_too():
    dumped = {"chain_id": 0, "address": DELEGATE, "nonce": 3, "y_parity": SIGNATURE.v}
    dumped |= {"r": str(SIGNATURE.r), "s": hex(SIGNATURE.s)}
    assert delegations([dumped]) == [(0, KEY.public_key.to_address(), DELEGATE, 0, 3)]


def test_no_list_is_no_delegation_and_a_broken_one_is_refused():
    assert delegations(None) == delegations("") == delegations("[]") == []
    with pytest.raises(ValueError, match="not a JSON list"):
        delegations('[{"chainId"')


def test_the_signers_of_real_blocks(real_data):
    found = decode_authorizations(pl.read_parquet(real_data / "blocks" / "transactions.parquet"))["delegations"]
    known = pl.read_csv(real_data / "blocks-authorities.csv", infer_schema=False)
    ours = found.select("hash", "position", "chain_id", "delegate", "nonce", "signer").cast(pl.String)
    assert sorted(ours.rows()) == sorted(known.rows())
