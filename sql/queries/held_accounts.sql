SELECT held.address, labels.label, labels.source, held.source AS collector, held.complete, held.until AS history_until
FROM coverage_on($crawl_date) AS held
LEFT JOIN labeled_accounts_on($crawl_date) AS labels USING (address)
WHERE $addresses IS NULL OR held.address IN (SELECT unnest($addresses::VARCHAR[]))
ORDER BY held.address
