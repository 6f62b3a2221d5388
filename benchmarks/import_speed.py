"""How fast CSV is imported, beside DuckDB's bare `read_csv` of the same files.

python benchmarks/import_speed.py [--rows 2000000] [--files 10000]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import PHISH, empty_home, heading, measure

ROWS_PER_ACCOUNT = 50
_BARE = """
import sys, duckdb
duckdb.execute("CREATE TABLE bare AS FROM read_csv(?, all_varchar = true)", [f"{sys.argv[1]}/*.csv"])
"""
_READ = "import sys; from phish_assets.sources.files import read_paths; read_paths(sys.argv[1])"


def txlist(rows: int) -> pl.DataFrame:
    """Return seeded rows with the columns of an explorer's txlist, in histories of equal length."""
    random = np.random.default_rng(0)

    def hexadecimal(count: int, size: int) -> pl.Series:
        return pl.Series(["0x" + random.bytes(size).hex() for _ in range(count)])

    account = hexadecimal(rows // ROWS_PER_ACCOUNT + 1, 20).gather(np.arange(rows) // ROWS_PER_ACCOUNT)
    other = hexadecimal(rows // 10 + 1, 20).sample(rows, with_replacement=True, seed=0)
    sent, block = pl.Series(random.random(rows) < 0.4), random.integers(16_000_000, 20_000_000, rows)
    return pl.DataFrame(
        {
            "account": account,
            "blockNumber": block,
            "timeStamp": 1_668_811_907 + 12 * (block - 16_000_000),
            "hash": hexadecimal(rows, 32),
            "from": account.zip_with(sent, other),
            "to": other.zip_with(sent, account),
            "value": random.integers(0, 18 * 10**18, rows, dtype=np.uint64),
            "gasPrice": random.integers(10**9, 10**11, rows),
            "gasUsed": 21_000,
            "isError": (random.random(rows) < 0.02).astype(int),
            "input": "0x",
            "contractAddress": None,
        }
    )


def measure_import(title: str, folder: Path) -> None:
    """Print the time of each whole process, since a user waits for the imports too."""
    heading(title)
    bare = measure("DuckDB `read_csv`, as text", sys.executable, "-c", _BARE, folder)
    measure("Read and validate", sys.executable, "-c", _READ, folder)
    with empty_home():
        whole = measure("`phish import`", PHISH, "import", folder)
    print(f"\nThe import takes {whole / bare:.1f} times DuckDB's time.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="rows of the large file")
    parser.add_argument("--files", type=int, default=10_000, help="number of small files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        large, small = Path(scratch, "large"), Path(scratch, "small")
        large.mkdir()
        small.mkdir()
        txlist(arguments.rows).write_csv(large / "transactions.csv")
        measure_import(f"One file of {arguments.rows:,} rows", large)
        for history in txlist(arguments.files * ROWS_PER_ACCOUNT).iter_slices(ROWS_PER_ACCOUNT):
            history.drop("account").write_csv(small / f"{history['account'][0]}.csv")
        measure_import(f"{arguments.files:,} files of {ROWS_PER_ACCOUNT} rows", small)


if __name__ == "__main__":
    main()
