-- By crawl date, how many labels became usable: both the label and the account's history were known from then on.
-- The date of the first history has a row too. A later date changes no earlier row.
WITH
held AS (SELECT address, min(crawl_date) AS since FROM coverage_facts GROUP BY address),
stated AS (
    SELECT address, label, CASE WHEN source = 'analyst' THEN batch END AS correction, min(crawl_date) AS since
    FROM label_statements
    GROUP BY ALL
)
SELECT crawl_date, count(address) AS labels, count(correction) AS corrections
FROM (
    SELECT greatest(held.since, stated.since) AS crawl_date, address, correction FROM stated JOIN held USING (address)
    UNION ALL (SELECT since, NULL, NULL FROM held ORDER BY since LIMIT 1)
)
GROUP BY ALL
