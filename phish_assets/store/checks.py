"""What the assets check of each merged kind of fact."""

from datetime import date

from phish_assets.chain.facts import GENESIS
from phish_assets.chain.token_facts import KINDS
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query


def repeated_keys(home: Home, day: date, name: str) -> int:
    """Return how many rows repeat the key of another or, if they have no key, the whole of another."""
    kind = KINDS[name]
    key = list(dict.fromkeys(column for part in kind.key for column in part.meta.root_names()))
    unknown = " OR ".join(f"{part.meta.output_name()} IS NULL" for part in kind.key if part.meta.is_column())
    # Grouping by a 64-bit digest first spares a table of every key, which would not fit in memory.
    counts = [
        f"""
        SELECT count(*) - count(DISTINCT row({columns})) AS repeated FROM {rows} AND hash({columns}) IN (
            SELECT hash({columns}) FROM {rows} GROUP BY ALL HAVING count(*) > 1
        )"""
        for negation, names in (("NOT", key), ("", list(kind.schema)))
        if (columns := ", ".join(names))
        for rows in [f"{name}_on($day) WHERE {negation} ({unknown or 'true'})"]
    ]
    return int(query(home, " UNION ALL ".join(counts), day=day)["repeated"].sum())


def malformed_rows(home: Home, day: date, name: str) -> int:
    """Return how many of the rows that are new on a date lack their time, or hold a bad address or amount."""
    kind, address = KINDS[name], f"0x[0-9a-f]{{40}}|{GENESIS}"
    patterns = dict.fromkeys([*kind.parties, "token"], address) | dict.fromkeys(["amount", "token_id"], r"\d{1,78}")
    faults = [f"NOT {column} ~ '{pattern}'" for column, pattern in patterns.items() if column in kind.schema]
    faults += ["block_time IS NULL"] if "block_time" in kind.schema else []
    sql = f"SELECT count(*) FROM {name}_on($day) WHERE crawl_date = $day AND ({' OR '.join(faults)})"
    return int(query(home, sql, day=day).item())
