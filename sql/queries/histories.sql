-- Every transaction once per held account that took part in it, inside the span held of that account.
WITH held AS (
    SELECT address AS account, coalesce(since, TIMESTAMP '-infinity') AS since, until
    FROM coverage_on($crawl_date)
    WHERE address IN $addresses
)
SELECT account, sent.* EXCLUDE (crawl_date)
FROM transactions_on($crawl_date) AS sent
JOIN held ON account = from_address AND block_time BETWEEN since AND until
UNION ALL
SELECT account, received.* EXCLUDE (crawl_date)
FROM transactions_on($crawl_date) AS received
JOIN held ON account = coalesce(to_address, created_address) AND block_time BETWEEN since AND until
WHERE account <> from_address
