"""What the assets check of each merged kind of fact."""

import json
from contextlib import suppress
from datetime import date

from phish_assets.chain.facts import GENESIS
from phish_assets.chain.token_facts import KINDS
from phish_assets.files import atomic_file
from phish_assets.store.home import Home
from phish_assets.store.warehouse import query, versions_table

_BATCHES = "SELECT batch FROM loaded_facts WHERE part = $name AND left(batch, 10)::DATE <= $day ORDER BY ALL"


def new_repeated_keys(home: Home, day: date, name: str) -> int:
    """Return what `repeated_keys` does. Only the keys of the dates that changed since it last found none are read."""
    batches = query(home, _BATCHES, name=name, day=day)["batch"].to_list()
    counting = f"SELECT valid_from::VARCHAR, count(*) FROM {versions_table(name)} WHERE valid_from <= $day GROUP BY 1"
    counts, marker, dates = dict(query(home, counting, day=day).iter_rows()), home.datasets / f"checked-{name}", None
    with suppress(OSError, ValueError):
        checked_batches, checked_counts = json.loads(marker.read_text())
        if {*checked_batches} <= {*batches}:  # a withdrawal may bring back rows of any date
            changed = {batch[:10] for batch in {*batches} - {*checked_batches}}
            changed |= {text for text, count in counts.items() if count != checked_counts.get(text)}
            dates = [date.fromisoformat(text) for text in changed]
    repeated = repeated_keys(home, day, name, dates) if counts and dates != [] else 0
    if not repeated:
        with atomic_file(marker) as draft:
            draft.write_text(json.dumps([batches, counts]))
    return repeated


def repeated_keys(home: Home, day: date, name: str, dates: list[date] | None = None) -> int:
    """Return how many rows repeat the key of another or, if they have no key, the whole of another.

    With `dates`, only the keys of rows that were merged on those dates count.
    """
    kind = KINDS[name]
    key = list(dict.fromkeys(column for part in kind.key for column in part.meta.root_names()))
    unknown = " OR ".join(f"{part.meta.output_name()} IS NULL" for part in kind.key if part.meta.is_column())
    counts = []
    for negation, names in (("NOT", key), ("", list(kind.schema))):
        if not (columns := ", ".join(names)):
            continue
        rows = f"{name}_on($day) WHERE {negation} ({unknown or 'true'})"
        new = f"AND hash({columns}) IN (SELECT hash({columns}) FROM {versions_table(name)} WHERE valid_from IN $dates)"
        # Grouping by a 64-bit digest first spares a table of every key, which would not fit in memory.
        counts.append(f"""
            SELECT count(*) - count(DISTINCT row({columns})) AS repeated FROM {rows} AND hash({columns}) IN (
                SELECT hash({columns}) FROM {rows} {new if dates else ""} GROUP BY ALL HAVING count(*) > 1
            )""")
    only = {"dates": dates} if dates else {}
    return int(query(home, " UNION ALL ".join(counts), day=day, **only)["repeated"].sum())


def malformed_rows(home: Home, day: date, name: str) -> int:
    """Return how many of the rows that are new on a date lack their time, or hold a bad address or amount."""
    kind, address = KINDS[name], f"0x[0-9a-f]{{40}}|{GENESIS}"
    patterns = dict.fromkeys([*kind.parties, "token"], address) | dict.fromkeys(["amount", "token_id"], r"\d{1,78}")
    faults = [f"NOT {column} ~ '{pattern}'" for column, pattern in patterns.items() if column in kind.schema]
    faults += ["block_time IS NULL"] if "block_time" in kind.schema else []
    sql = f"SELECT count(*) FROM {name}_on($day) WHERE crawl_date = $day AND ({' OR '.join(faults)})"
    return int(query(home, sql, day=day).item())
