WITH plants AS NOT MATERIALIZED (FROM planted_lookalikes WHERE crawl_date BETWEEN $since AND $day),
followed AS (SELECT address FROM followed_accounts_on($day))

SELECT address FROM screened_steps WHERE crawl_date BETWEEN $since AND $day
UNION
SELECT lookalike FROM lookalike_payments WHERE crawl_date BETWEEN $since AND $day
UNION
SELECT lookalike FROM plants WHERE victim IN (FROM followed) OR lookalike IN (FROM followed)
UNION
(SELECT lookalike FROM plants GROUP BY lookalike ORDER BY max(block_time) DESC, lookalike LIMIT $most)
