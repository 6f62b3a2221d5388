-- The kinds of row that the explorer has not delivered in full for the given accounts since `fresh_since`.
-- Transactions come first, so that a small budget gives every account the most useful kind.
SELECT
    address, kind, address IN (SELECT address FROM watchlist) AS watched, until_block, newest_block, recent_blocks,
    unconfirmed_block, transactions, last_active, state
FROM (SELECT DISTINCT unnest($addresses::VARCHAR[]) AS address)
CROSS JOIN (SELECT unnest($kinds::VARCHAR[]) AS kind)
LEFT JOIN all_checkpoints USING (address, kind)
WHERE CASE
    WHEN transactions > $max_transactions THEN watched AND checked_at < $fresh_since
    ELSE state IS DISTINCT FROM 'whole' OR recent_blocks IS NULL OR checked_at < $fresh_since
END
ORDER BY kind <> 'transactions', address, list_position($kinds::VARCHAR[], kind)
