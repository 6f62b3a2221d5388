"""Label files, public lists and lists of accounts."""

import json

import pytest

from phish_assets.chain.facts import ZERO_ADDRESS
from phish_assets.errors import PhishError
from phish_assets.sources.files import parse_address, read_addresses, read_label_list, read_paths
from phish_assets_tests.sources.files.exports import CONTRACT, OWNER, PAYER, SHOP, export, refusal, saved, txlist


def labels_of(path, **options):
    return read_label_list(path, **options).labels.select("address", "label").rows()


@pytest.mark.parametrize(
    "content",
    [
        f"address,label\n{OWNER},phishing\n{PAYER},normal\n",
        f",Address,FLAG\n0,{OWNER},1.0\n1,{PAYER},0.0",
        f"\ufeffMy list;;\r\n\r\nLabel;Wallet Address;\r\nPhishing ;{OWNER.upper()};\r\n;;\r\nNORMAL;{PAYER};\r\n",
        f"address\tis_phishing\n{OWNER}\tTRUE\naddress\tis_phishing\n{PAYER}\tFALSE\n",
        f"Suspect address,label\n{OWNER},scam\n{PAYER},benign\n",
        f"{OWNER},phishing\n{PAYER}, normal\n",
        json.dumps({OWNER: 1, PAYER: 0}),
    ],
)
def test_label_files(content):
    assert labels_of(saved(content, "labels.txt")) == [(OWNER, "phishing"), (PAYER, "normal")]


@pytest.mark.parametrize(
    "content",
    [
        f"{PAYER}\n{OWNER}\n{PAYER}",
        f"\ufeff{PAYER.upper()} \r\n\r\n\u200b{OWNER}\r\n",
        f"# suspects\n{PAYER}  # first\n# {SHOP}\n{OWNER}\n",
        f"Suspects of week 7\n- {PAYER}\n- {OWNER}\n",
        f'"{PAYER}", "{OWNER}",\n',
        f"{PAYER};Alice\n{OWNER};Bob\n",
        f"Address\n{PAYER}\nAddress\n{OWNER}\n",
        f"Address,\n{PAYER},\n,\n{OWNER},\n",
        f"name;address;label\nAlice;{PAYER};unsure\nBob;{OWNER};\n",
        json.dumps([PAYER, OWNER]),
    ],
)
def test_account_files(content):
    assert read_addresses(saved(content, "accounts.txt")) == [PAYER, OWNER]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{PAYER}\n\n{OWNER[:-1]}\n", "line 3"),
        (f"vitalik.eth\n{PAYER}\n", "line 1"),
        (f"address\nnobody\n{PAYER}\n", "line 2"),
        (f"address,name\n{PAYER},Alice\n,Bob\n9.2E+47,Eve\n", "line 4"),
        ("address\n", "no addresses"),
        (export(txlist), "but transactions"),
    ],
)
def test_bad_account_files(content, cause):
    with pytest.raises(PhishError, match=cause):
        read_addresses(saved(content, "accounts.txt"))


def test_a_typed_address():
    assert parse_address(f" {OWNER.upper()}\n") == OWNER
    for text in ("", OWNER[:-1], OWNER + "0", "vitalik.eth", "0x" + "g" * 40):
        with pytest.raises(PhishError, match="is not an address"):
            parse_address(text)


def test_an_unclear_label_is_never_guessed():
    assert 'line 3: label "maybe"' in refusal(saved(f"address,label\n{OWNER},1\n{PAYER},maybe\n", "a.csv"))
    assert "line 2: label has no value" in refusal(saved(f"address,label\n{OWNER},\n{PAYER},0\n", "a.csv"))
    for content in (f"address,verdict\n{OWNER},fine\n", f"{OWNER},fine\n"):
        assert "--label" in refusal(labels=saved(content, "a.csv"))
        assert labels_of("a.csv", label="normal") == [(OWNER, "normal")]


def test_what_bare_addresses_mean():
    assert "--label" in refusal(saved(OWNER, "list.txt"))
    assert labels_of("list.txt") == [(OWNER, "phishing")]
    assert labels_of(saved(OWNER, "non_phishing.txt")) == [(OWNER, "normal")]
    assert read_paths(saved(OWNER, "phisher_account.txt")).labels["label"].to_list() == ["phishing"]
    sanctioned = read_label_list(saved(OWNER, "sanctioned_addresses_ETH.txt"))
    assert (sanctioned.labels.height, sanctioned.names.rows()) == (0, [(OWNER, "Sanctioned", False)])


def test_phishing_wins_and_the_zero_address_is_left_out():
    reading = read_label_list(saved(f"address,label\n{OWNER},0\n{OWNER},1\n{ZERO_ADDRESS},0\n", "a.csv"))
    assert reading.labels.select("address", "label").rows() == [(OWNER, "phishing")]
    assert len(reading.messages) == 2


@pytest.mark.parametrize("note", ["=1+1", "<b>x</b>", "'; --", "Ünï 礁"])
def test_a_note_stays_as_written(note):
    assert read_label_list(saved(f"address,label,note\n{OWNER},1,{note}\n", "a.csv")).labels["note"].item() == note


def test_only_businesses_are_services():
    known = {
        OWNER: {"name": "Binance 14", "labels": ["binance"]},
        PAYER: {"name": "Kucoin Hacker", "labels": ["kucoin"]},
        SHOP: {"name": "", "labels": ["exchange", "blocked"]},
        CONTRACT: {"name": "Some Sale", "labels": ["token-sale"]},
    }
    reading = read_label_list(saved(json.dumps(known), "known.json"))
    assert reading.labels.is_empty()
    assert reading.names.rows() == [
        (OWNER, "Binance 14", True),
        (PAYER, "Kucoin Hacker", False),
        (SHOP, "exchange blocked", False),
        (CONTRACT, "Some Sale", False),
    ]


def test_a_public_list_loses_only_its_broken_entries():
    rows = (
        f"{OWNER},1,phish-hack,Fake_Phishing1\n{PAYER},56,phish-hack,\n{SHOP},1,kraken,Kraken 4\n0x12,1,phish-hack,\n"
    )
    reading = read_label_list(saved("address,chainId,label,nameTag\n" + rows, "accounts.csv"))
    assert reading.labels.select("address", "note").rows() == [(OWNER, "Fake_Phishing1")]
    assert reading.names.rows() == [(SHOP, "Kraken 4", True)]
    assert reading.refused["line"].to_list() == [3, 5]


def test_a_list_by_domain():
    reading = read_label_list(saved(json.dumps({"claim.example": [OWNER]}), "combined.json"))
    assert reading.labels.select("address", "label", "note").rows() == [(OWNER, "phishing", "claim.example")]


def test_an_ofac_tag_is_a_sanction_and_the_name_stays():
    tagged = {OWNER: ("Bridge Exploiter", "ofac-sanctions-lists"), PAYER: ("", "ofac-sanctions-lists")}
    tagged[SHOP] = ("Kraken 4", "kraken")
    known = {address: {"name": name, "labels": [tag]} for address, (name, tag) in tagged.items()}
    assert read_label_list(saved(json.dumps(known), "known.json")).names.rows() == [
        (OWNER, "Bridge Exploiter", False),
        (OWNER, "Sanctioned", False),
        (PAYER, "Sanctioned", False),
        (SHOP, "Kraken 4", True),
    ]


def test_a_label_may_name_a_kind_of_phishing():
    path = saved(
        f"address,label,Kind\n{OWNER},phishing,Approval theft\n{PAYER},phishing,\n{SHOP},normal,shop\n", "l.csv"
    )
    assert read_label_list(path).labels["kind"].to_list() == ["approval_theft", None, None]
