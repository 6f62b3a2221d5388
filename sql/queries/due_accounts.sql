-- What the explorer should be asked about: a row for each followed account and kind that is due, most urgent first.
WITH seen_in_blocks AS (
    SELECT address, kind, max(block_number) AS block_number FROM sightings_facts GROUP BY ALL
),
followed AS (
    SELECT
        *,
        state IS DISTINCT FROM 'whole' OR coalesce(since > crawl_date, false) AS is_new,
        $day - crawl_date AS days_unasked,
        crawl_date - last_active::DATE AS days_dormant
    FROM followed_accounts_on($day)
    CROSS JOIN (SELECT unnest($kinds::VARCHAR[]) AS kind)
    LEFT JOIN all_checkpoints USING (address, kind)
    LEFT JOIN seen_in_blocks USING (address, kind)
    WHERE urgency = 0 OR coalesce(transactions, 0) <= $max_transactions
),
judged AS (
    SELECT
        *,
        (
            coalesce(greatest(until_block, newest_block), -1) < $finalized_block
            AND (
                is_new
                OR urgency = 0
                OR block_number > until_block
                OR days_unasked >= CASE WHEN days_dormant < 14 THEN 0 WHEN days_dormant < 180 THEN 7 ELSE 30 END
            )
        )
        OR (urgency = 0 AND state <> 'whole' AND transactions <= $max_transactions)
        -- However dormant the account looks: it may only look so because the explorer's index was behind.
        OR (unconfirmed_block IS NOT NULL AND days_unasked > 0)
        OR $finalized_block - unconfirmed_block >= $confirmed_after
        -- The scan saw a transaction that is newer than any which the explorer has listed.
        OR (kind = 'transactions' AND block_number > coalesce(list_max(recent_blocks), -1))
        AS is_due
    FROM followed
)
SELECT
    address, kind, urgency = 0 AS watched, until_block, newest_block, recent_blocks, unconfirmed_block, transactions,
    last_active, state,
    CASE
        WHEN is_due IS NOT TRUE THEN 6 -- it only lacks call data
        WHEN state = 'failed' THEN 5 -- so that it can never hold the others up
        WHEN urgency = 0 THEN 0
        WHEN is_new AND urgency = 1 AND kind = 'transactions' THEN 1
        WHEN is_new AND urgency = 2 THEN 2
        WHEN kind = 'transactions' THEN 3
        ELSE 4
    END AS tier
FROM judged
WHERE is_due OR (state IS NOT NULL AND recent_blocks IS NULL)
ORDER BY
    tier, CASE WHEN tier = 2 THEN priority END DESC, checked_at NULLS FIRST, address,
    list_position($kinds::VARCHAR[], kind)
