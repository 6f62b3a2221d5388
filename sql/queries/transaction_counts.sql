SELECT
    count(*) AS "dagster/row_count",
    count(*) FILTER (crawl_date = $day) AS "new on this date",
    count(*) FILTER (failed) AS "failed",
    count(*) FILTER (hash IS NULL) AS "without a hash",
    (SELECT count(*) FROM coverage_on($day)) AS "histories held",
    count(*) - count(DISTINCT hash)
        - count(DISTINCT (block_time, from_address, to_address, value_wei, occurrence)) FILTER (hash IS NULL)
        AS "repeated keys"
FROM transactions_on($day)
