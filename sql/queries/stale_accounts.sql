-- Those of the given accounts that the explorer has not delivered in full since `fresh_since`.
SELECT address, until_block, transactions, last_active
FROM (SELECT DISTINCT unnest($addresses::VARCHAR[]) AS address)
LEFT JOIN checkpoints USING (address)
WHERE coalesce(transactions, 0) <= $max_transactions AND (state IS DISTINCT FROM 'whole' OR checked_at < $fresh_since)
ORDER BY address
