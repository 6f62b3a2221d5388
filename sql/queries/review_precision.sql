-- Of the alerts that an analyst has labelled since they were raised, by kind and by the month of the first alert.
WITH raised AS (
    SELECT address, kind, min(crawl_date) AS first_flagged
    FROM (SELECT address, crawl_date, unnest(kinds) AS kind FROM flagged_accounts WHERE crawl_date <= $day)
    WHERE address IN (SELECT address FROM analyst_labels)
    GROUP BY ALL
)
SELECT
    strftime(first_flagged, '%Y-%m') AS month,
    kind,
    count(*) FILTER (label = 'phishing') AS confirmed,
    count(*) FILTER (label = 'normal') AS dismissed,
    count(*) FILTER (label = 'unsure') AS unsure,
    confirmed / nullif(confirmed + dismissed, 0) AS precision
FROM raised JOIN (SELECT address, label, labelled_on FROM analyst_labels) USING (address)
WHERE labelled_on >= first_flagged
GROUP BY month, kind
ORDER BY month DESC, kind
