WITH
held AS (FROM coverage_on($crawl_date) WHERE $everyone OR address IN $addresses),
labels AS (FROM labeled_accounts_on($crawl_date) WHERE $everyone OR address IN $addresses),
-- An analyst who agrees with another source takes no account out of that source's population.
agreeing AS (
    SELECT address, label, first(source ORDER BY crawl_date, source) AS source
    FROM source_labels_on($crawl_date)
    WHERE source <> 'analyst' AND ($everyone OR address IN $addresses)
    GROUP BY ALL
)
SELECT
    held.address, labels.label, coalesce(agreeing.source, labels.source) AS source, held.source AS collector,
    held.complete, held.until AS history_until
FROM held
LEFT JOIN labels USING (address)
LEFT JOIN agreeing USING (address, label)
ORDER BY held.address
