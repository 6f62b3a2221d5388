-- By crawl date, how many labels became usable: both the label and the account's history were known from then on.
-- A later date changes no earlier row.
WITH
held AS (SELECT address, min(crawl_date) AS since FROM coverage_facts GROUP BY address),
stated AS (
    SELECT address, label, CASE WHEN source = 'analyst' THEN batch END AS correction, min(crawl_date) AS since
    FROM label_statements
    GROUP BY ALL
)
SELECT greatest(held.since, stated.since) AS crawl_date, count(*) AS labels, count(correction) AS corrections
FROM stated JOIN held USING (address)
GROUP BY ALL
