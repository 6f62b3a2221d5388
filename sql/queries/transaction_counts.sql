-- Grouping by a 64-bit digest first spares a table of every hash, which would not fit in memory.
WITH
suspects AS (
    SELECT hash(hash) FROM transactions_on($day) WHERE hash IS NOT NULL GROUP BY ALL HAVING count(*) > 1
),
repeats AS (
    SELECT count(*) - count(DISTINCT hash) AS repeated FROM transactions_on($day) WHERE hash(hash) IN (FROM suspects)
    UNION ALL
    SELECT count(*) - count(DISTINCT (block_time, from_address, to_address, value_wei, occurrence))
    FROM transactions_on($day)
    WHERE hash IS NULL
)
SELECT
    count(*) AS "dagster/row_count",
    count(*) FILTER (crawl_date = $day) AS "new on this date",
    count(*) FILTER (failed) AS "failed",
    count(occurrence) AS "without a hash",
    (SELECT count(*) FROM coverage_on($day)) AS "histories held",
    (SELECT sum(repeated)::BIGINT FROM repeats) AS "repeated keys"
FROM transactions_on($day)
