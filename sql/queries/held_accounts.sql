-- An analyst who agrees with another source takes no account out of that source's population.
WITH agreeing AS (
    SELECT address, label, first(source ORDER BY crawl_date, source) AS source
    FROM source_labels_on($crawl_date)
    WHERE source <> 'analyst' AND ($addresses IS NULL OR address IN (SELECT unnest($addresses::VARCHAR[])))
    GROUP BY ALL
)
SELECT
    held.address, labels.label, coalesce(agreeing.source, labels.source) AS source, held.source AS collector,
    held.complete, held.until AS history_until
FROM coverage_on($crawl_date) AS held
LEFT JOIN labeled_accounts_on($crawl_date) AS labels USING (address)
LEFT JOIN agreeing USING (address, label)
WHERE $addresses IS NULL OR held.address IN (SELECT unnest($addresses::VARCHAR[]))
ORDER BY held.address
