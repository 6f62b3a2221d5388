"""Times `phish scan` on mainnet days of Parquet, beside DuckDB sorting and rewriting the same files.

    python benchmarks/screening_speed.py DATA [DAYS...]

A day is 7,200 blocks that repeat the real ones of DATA/blocks: 1.5 million transactions and 3.5 million logs. Each
repeat has new hashes, and other digits in the addresses of plain payments and of events, so that accounts stay many.
"""

import sys
import tempfile
from pathlib import Path
from random import Random

import polars as pl
from timing import PHISH, empty_home, heading, measure

BLOCKS_A_DAY, FIRST_BLOCK, DIGITS = 7200, 30_000_000, "123456789abcdef"
_SORT = """
import duckdb, sys
for kind, index in (("transactions", "transaction_index"), ("logs", "log_index")):
    ordered = f"FROM '{sys.argv[1]}/{kind}-*.parquet' ORDER BY block_number, {index}"
    duckdb.sql(f"COPY ({ordered}) TO '{sys.argv[2]}/{kind}.parquet'")
"""


def write_day(data: Path, folder: Path, day: int) -> None:
    start, stop = day * BLOCKS_A_DAY, (day + 1) * BLOCKS_A_DAY
    for kind in ("transactions", "logs"):
        real = pl.read_parquet(data / "blocks" / f"{kind}.parquet").sort("block_number", maintain_order=True)
        real = real.with_columns(pl.col("block_number").rank("dense").cast(pl.Int64) - 1)
        blocks = real["block_number"].n_unique()
        repeats = (repeated(real, number, blocks) for number in range(start // blocks, stop // blocks + 1))
        rows = pl.concat(repeats).filter((pl.col("block_number") - FIRST_BLOCK).is_between(start, stop - 1))
        rows.sink_parquet(folder / f"{kind}-{day:03}.parquet", row_group_size=122_880)


def repeated(real: pl.DataFrame, number: int, blocks: int) -> pl.LazyFrame:
    """Return one repeat of the real transactions or logs."""
    shuffled = Random(number).sample(DIGITS, len(DIGITS))

    def other(text: pl.Expr) -> pl.Expr:
        return text.str.replace_many(list(DIGITS), shuffled)

    block = pl.col("block_number") + number * blocks
    rows = real.lazy().with_columns(
        other(pl.col("^(transaction_)?hash$")),
        block_number=FIRST_BLOCK + block,
        block_timestamp=pl.datetime(2026, 1, 1, time_zone="UTC") + pl.duration(seconds=12 * block),
    )
    if "topics" in real:
        topics = pl.col("topics")
        return rows.with_columns(
            pl.concat_list(topics.list.head(1), topics.list.slice(1).list.eval(other(pl.element())))
        )
    sides = (pl.col(side) for side in ("from_address", "to_address"))
    return rows.with_columns(pl.when(input="0x").then(other(side)).otherwise(side) for side in sides)


def main(data: Path, lengths: list[int]) -> None:
    heading("Scanning whole blocks")
    with tempfile.TemporaryDirectory() as days, tempfile.TemporaryDirectory() as sorted_days, empty_home():
        write_day(data, Path(days), 0)
        sort = measure("DuckDB sorts and rewrites one day", sys.executable, "-c", _SORT, days, sorted_days)
        written, seconds = 1, {}
        for length in sorted({1, *lengths}):
            for day in range(written, length):
                write_day(data, Path(days), day)
            written = length
            seconds[length] = measure(f"`phish scan`, {length} day(s)", PHISH, "scan", days, "--format", "csv")
    print(f"\nOne day takes {seconds[1] / sort:.1f} times DuckDB's time.")
    for length in list(seconds)[1:]:
        print(f"{length} days take {seconds[length] / seconds[1]:.1f} times as long as one.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(days) for days in sys.argv[2:]])
