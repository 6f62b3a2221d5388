"""How checks decide on real requests, and how fast: `python benchmarks/wallet_checks.py DATA [--service]`.

DATA holds `blocks/`, `blocks-listed.csv` and `requests/`. For the decisions, PHISH_HOME should be empty.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import polars as pl
from polars import col

PHISH = [sys.executable, "-c", "from phish_assets.cli import main; main()"]
TIMED_REQUESTS = 1_500


def as_request(row: dict) -> dict:
    sent = {"from": row["from_address"], "to": row["to_address"], "value": hex(int(row["value"])), "data": row["input"]}
    if row["authorization_list"]:
        sent["authorizationList"] = json.loads(row["authorization_list"])
    return {"method": "eth_sendTransaction", "params": [sent]}


def checked(path: Path) -> pl.DataFrame:
    started = time.perf_counter()
    printed = subprocess.run([*PHISH, "check", path, "--format", "json"], check=True, stdout=subprocess.PIPE).stdout
    seconds = time.perf_counter() - started
    answers = pl.DataFrame([{name: row[name] for name in ("decision", "rules")} for row in json.loads(printed)])
    print(f"{path.name}: {answers.height:,} requests in {seconds:.1f} s")
    return answers


def report(name: str, answers: pl.DataFrame) -> None:
    counts = {word: answers.filter(decision=word).height for word in ("allow", "review", "block")}
    print(f"  {name}:", ", ".join(f"{count:,} {word} ({count / answers.height:.3%})" for word, count in counts.items()))
    print("   ", dict(answers["rules"].explode().drop_nulls().value_counts(sort=True).rows()))


def decisions(data: Path, blocks: pl.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "blocks.jsonl"
        path.write_text("".join(json.dumps(as_request(row)) + "\n" for row in blocks.iter_rows(named=True)))
        answers = checked(path).hstack(blocks.select("hash", "block_number"))
    answers = answers.join(pl.read_csv(data / "blocks-listed.csv").select("hash", "step"), "hash", "left")
    others, held_out = answers.filter(col("step").is_null()), col("block_number").hash(1) % 3 == 0
    report("listed lures", answers.filter(step="payable_lure"))
    report("listed approvals", answers.filter(step="approval"))
    report("unlisted", others)
    report("unlisted, in the third of the blocks that chose no rule", others.filter(held_out))
    for samples in sorted((data / "requests").glob("*.jsonl")):
        report("all", checked(samples))


def latency(blocks: pl.DataFrame) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    requests, seconds = [*map(as_request, blocks.sample(TIMED_REQUESTS, seed=0).iter_rows(named=True))], []
    with subprocess.Popen([*PHISH, "serve", "--port", str(port)], stderr=subprocess.PIPE, text=True) as service:
        try:
            next(line for line in service.stderr if line.startswith("Serving"))
            with httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
                for request in requests:
                    seconds.append(client.post("/v1/check", json=request).raise_for_status().elapsed.total_seconds())
        finally:
            service.terminate()
    median, high = 1000 * np.percentile(seconds, [50, 99])
    print(f"{len(seconds):,} checks through the service: median {median:.1f} ms, 99th percentile {high:.1f} ms")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    blocks = pl.read_parquet(data / "blocks" / "transactions.parquet")
    latency(blocks) if "--service" in sys.argv else decisions(data, blocks)
