import hashlib
import json
import re

import pytest

from phish_assets.errors import PhishError
from phish_assets.investigation.case import build_case
from phish_assets_tests.alerts.nights import command
from phish_assets_tests.helpers import address
from phish_assets_tests.investigation.scenes import hash_of, pay, scene, ticket, ticket_exports, token

VICTIM, RECEIVER, DEPOSIT, CALLER, EXCHANGE = 1, 2, 3, 5, 90
HOSTILE = "<script>alert(1)</script> 1"


@pytest.mark.parametrize("subject", [hash_of(9), address(VICTIM), address(CALLER)])
def test_the_theft_its_victim_and_its_thief_give_one_case(home, subject):
    facts = ticket().facts
    facts["names"] = scene([], names={EXCHANGE: ("Kraken 4", True)})["names"]
    case = build_case(home, subject, facts)
    assert case.totals == ["9,000 USDT"]
    assert case.losses.select("victim", "receiver", "hash").rows() == [(address(VICTIM), address(RECEIVER), hash_of(9))]
    assert set(case.suspects["address"]) == {address(CALLER), address(RECEIVER)}
    assert case.requests.select("whom", "amount", "deposit_addresses", "transactions").rows() == [
        ("Kraken 4", 9_000, [address(DEPOSIT)], [hash_of(20), hash_of(30)])
    ]
    assert case.approvals.select("spender", "flagged").rows() == [(address(CALLER), True)]
    assert any("NFT transfers is missing" in sentence for sentence in case.unknown)


def test_a_payment_that_no_detector_accuses_is_traced_and_accuses_nobody(home):
    facts = scene([], held=[1, 2], with_tokens=[1, 2], token_transfers=[token(1, 2, 500 * 10**6, 1)])
    facts["transactions"] = scene([pay(1, 666, 0, 1, kind="call")])["transactions"]
    case = build_case(home, hash_of(1), facts)
    assert (case.totals, case.losses["kind"].to_list(), case.suspects.height) == ([], ["unexplained"], 0)
    assert case.requests.select("whom", "address", "amount").rows() == [("Tether", address(2), 500)]
    with pytest.raises(PhishError, match="Nothing is known"):
        build_case(home, address(9), facts)


@pytest.mark.parametrize("imported", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_page_is_self_contained_and_has_whole_hashes_and_true_checksums(home, tmp_path, imported):
    (folder := tmp_path / "ticket").mkdir()
    for name, rows in zip(("txlist.csv", "tokentx.csv"), ticket_exports(), strict=True):
        rows.write_csv(folder / name)
    (folder / "names.json").write_text(json.dumps({address(EXCHANGE): {"name": HOSTILE, "labels": ["exchange"]}}))
    if imported:
        command("import", folder)
    command("case", hash_of(9), "--out", tmp_path / "case.html", *([] if imported else ["--transactions", folder]))
    page = (tmp_path / "case.html").read_text()
    assert all(text in page for text in ("9,000 USDT", address(DEPOSIT), f">{hash_of(30)}<", "Revoke now"))
    assert "&lt;script&gt;" in page and not re.search(r"<script|<img|src=|@import|url\(", page)
    files = list(home.landing.glob("*/*/*.parquet") if imported else folder.iterdir())
    assert len(files) >= 3
    assert all(hashlib.sha256(path.read_bytes()).hexdigest() in page for path in files)
