-- The followed accounts that the explorer should be asked about, most urgent first.
WITH behind AS (
    SELECT
        address, followed.urgency, followed.priority, seen.until_block, seen.transactions, seen.last_active,
        seen.state, seen.checked_at,
        seen.state IS DISTINCT FROM 'whole' OR coalesce(followed.since > seen.crawl_date, false) AS is_new,
        $day - seen.crawl_date AS days_unasked,
        seen.crawl_date - seen.last_active::DATE AS days_dormant
    FROM followed_accounts_on($day) AS followed
    LEFT JOIN checkpoints AS seen USING (address)
    WHERE coalesce(seen.until_block, -1) < $finalized_block AND coalesce(seen.transactions, 0) <= $max_transactions
)
SELECT
    address, until_block, transactions, last_active,
    -- An account that failed goes last, so that it can never hold the others up.
    CASE WHEN state = 'failed' THEN 4 WHEN is_new OR urgency = 0 THEN urgency ELSE 3 END AS tier
FROM behind
WHERE is_new
    OR urgency = 0
    OR address IN (SELECT unnest($seen_active::VARCHAR[]))
    OR days_unasked >= CASE WHEN days_dormant < 14 THEN 0 WHEN days_dormant < 180 THEN 7 ELSE 30 END
ORDER BY tier, CASE WHEN tier = 2 THEN priority END DESC, checked_at NULLS FIRST, address
