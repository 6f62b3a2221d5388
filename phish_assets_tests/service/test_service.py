import json
import subprocess
import sys
from datetime import timedelta

import polars as pl
import pytest
from fastapi.testclient import TestClient

from phish_assets.chain.facts import LABELS as LISTS
from phish_assets.chain.facts import conform
from phish_assets.clock import now, today
from phish_assets.detectors.detector import Unit
from phish_assets.engine.observing import observe
from phish_assets.engine.recall import head_file
from phish_assets.engine.screening import SCREENED
from phish_assets.investigation.check.checking import check_requests
from phish_assets.investigation.check.facts import facts_of
from phish_assets.investigation.check.knowledge import Memory
from phish_assets.investigation.check.parsing import parse_request
from phish_assets.service.app import create_app
from phish_assets.service.settings import ServiceSettings
from phish_assets.store.landing import land
from phish_assets.store.recording import catch_up
from phish_assets.store.records import LABELS
from phish_assets.store.warehouse import writing
from phish_assets_tests.chain.encoding import address, call
from phish_assets_tests.helpers import phish
from phish_assets_tests.investigation.check.requests import (
    DOLLAR,
    ETHER,
    LISTED,
    STRANGER,
    USDC,
    USER,
    approve,
    transaction,
)  # fmt: skip

KEY = "0123456789abcdef"
PAYMENT = transaction(STRANGER, wei=ETHER)


def open_service(home, **settings):
    return TestClient(create_app(home, ServiceSettings(**settings)), base_url="http://127.0.0.1:8600")


def import_list(home, listed, day=None):
    land(
        home,
        "a list",
        day or today(),
        {"labels": conform(pl.DataFrame({"address": [listed], "label": "phishing"}), LISTS)},
    )
    catch_up(home, today())


def test_it_answers_by_the_home_and_keeps_nothing(home):
    import_list(home, LISTED)
    service = open_service(home)
    before = {path: path.read_bytes() for path in home.root.rglob("*") if path.is_file()}
    assert service.post("/v1/check", json=transaction(LISTED, wei=1)).json()["decision"] == "block"
    assert [one["decision"] for one in service.post("/v1/check", json=[PAYMENT, {}]).json()] == ["allow", "review"]
    assert service.get(f"/v1/accounts/0x{LISTED[2:].upper()}").json()["decision"] == "block"
    assert service.get(f"/v1/accounts/{STRANGER}").json()["decision"] == "allow"
    assert service.get("/healthz").json()["status"] == "ok"
    metrics = service.get("/metrics").text
    assert 'phish_checks_total{decision="block"} 1.0' in metrics and STRANGER not in metrics
    assert {"/v1/check", "/v1/history"} < set(service.get("/openapi.json").json()["paths"])
    assert before == {path: path.read_bytes() for path in home.root.rglob("*") if path.is_file()}


def test_a_history_has_its_baits_named_and_warns_of_their_sender(home):
    friend = address("friend")
    lookalike = friend[:7] + STRANGER[7:-5] + friend[-5:]
    rows = [
        {"hash": f"0x{at:064x}", "timeStamp": str(1_700_000_000 + at), "from": payer, "to": payee, "value_wei": wei}
        for at, (payer, payee, wei) in enumerate([(USER, friend, ETHER), (lookalike, USER, 1)], 1)
    ]
    service = open_service(home)
    hidden = service.post("/v1/history", json={"account": USER, "rows": rows}).json()["hide"]
    assert [row["hash"] for row in hidden] == [rows[1]["hash"]]
    assert service.post("/v1/history", json={"account": USER, "rows": []}).json() == {"hide": []}
    mistake = transaction(lookalike, wei=ETHER)
    found = service.post("/v1/check", json=[mistake | {"history": rows}, mistake, mistake | {"history": 5}]).json()
    assert [one["rules"] for one in found] == [["address_poisoning"], [], ["unreadable"]]
    assert not home.root.exists()


def test_bad_and_oversized_bodies_are_refused_with_the_cause(home):
    service = open_service(home, serve_body_mb=1)
    replies = [
        (service.post("/v1/check", content="{"), 400, "not JSON"),
        (service.post("/v1/check", content=""), 400, "no request"),
        (service.post("/v1/check", json=[PAYMENT] * 101), 413, "100 requests"),
        (service.post("/v1/check", content=b" " * (10**6 + 1)), 413, "PHISH_SERVE_BODY_MB"),
        (service.post("/v1/check", content=iter([b" " * 10**6, b" "])), 413, ""),
        (service.post("/v1/history", json={"rows": 5}), 422, "rows"),
        (service.post("/v1/history", json={"rows": [{"colour": "red"}]}), 400, "colour"),
        (service.get("/v1/accounts/0x12"), 400, "0x12"),
        (service.get("/metrics", headers={"host": "site.example"}), 400, "localhost"),
    ]
    assert [(reply.status_code, said in reply.text) for reply, _, said in replies] == [
        (one[1], True) for one in replies
    ]


def test_a_key_guards_all_but_health_and_the_rate_is_limited(home):
    service = open_service(home, api_key=KEY, serve_requests_per_second=0.001)
    assert service.post("/v1/check", json=PAYMENT, headers={"authorization": "Bearer wrong"}).status_code == 401
    assert service.get("/metrics").status_code == 401
    first, second = (service.get("/metrics", headers={"authorization": f"Bearer {KEY}"}) for _ in range(2))
    assert (first.status_code, second.status_code) == (200, 429) and int(second.headers["retry-after"]) > 900
    assert service.get("/healthz").json()["status"] == "empty"


def test_health_fails_on_old_data_and_on_a_silent_follower(home):
    assert open_service(home, serve_stale_head_seconds=60).get("/healthz").status_code == 503
    import_list(home, LISTED, today() - timedelta(days=3))
    assert open_service(home).get("/healthz").status_code == 503


def test_labels_and_the_head_arrive_while_the_store_is_busy(home):
    import_list(home, LISTED)
    memory, lure, confirmed, late = Memory(home), address("lure"), address("confirmed"), address("late")
    memory.renew()

    def decisions():
        requests = [transaction(USDC, approve(each, DOLLAR)) for each in (LISTED, lure, confirmed, late)]
        return [answer["decision"] for answer in check_requests(requests, memory.renew())]

    assert decisions() == ["block", "allow", "allow", "allow"]
    import_list(home, late)
    with writing(home):
        lured = parse_request(transaction(lure, call("SecurityUpdate", []), ETHER + 1))
        head_file(home).parent.mkdir()
        conform(observe(Unit(facts_of([lured], {}, now()))), SCREENED).write_parquet(head_file(home))
        LABELS.append(home, pl.DataFrame({"address": [confirmed], "label": "phishing", "stated_at": now()}))
        assert decisions() == ["block", "block", "block", "allow"]
    head_file(home).unlink()
    assert decisions() == ["block", "allow", "block", "block"]


@pytest.mark.slow
def test_the_commands(home, tmp_path):
    assert "PHISH_API_KEY" in phish("serve", PHISH_SERVE_HOST="elsewhere.invalid", succeeds=False).stderr
    import_list(home, LISTED)
    (path := tmp_path / "requests.jsonl").write_text(f"{json.dumps(PAYMENT)}\n{json.dumps(transaction(LISTED))}\n")
    done = phish("check", path, "--format", "json", "--fail-on", "block", succeeds=False)
    assert done.returncode == 3 and [row["decision"] for row in json.loads(done.stdout)] == ["allow", "block"]
    program = """
import sys
from phish_assets.service.app import ServiceSettings, create_app
from phish_assets.settings import configured_home
create_app(configured_home(), ServiceSettings())
assert not {"dagster", "mlflow", "torch"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", program], check=True)
