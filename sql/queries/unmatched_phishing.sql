-- Phishing accounts for which no normal account has been drawn, each with the day of one of its transactions.
-- Hashes stand in for random numbers, so that a rerun chooses the same.
WITH unmatched AS (
    SELECT address
    FROM labeled_accounts_on($day)
    JOIN checkpoints USING (address)
    WHERE label = 'phishing' AND transactions > 0 AND address NOT IN (SELECT phishing_address FROM samples_facts)
    ORDER BY hash(address, $day)
    LIMIT $wanted
),
activity AS (
    SELECT address, block_time FROM transactions_on($day) JOIN unmatched ON address = from_address
    UNION ALL
    SELECT address, block_time FROM transactions_on($day) JOIN unmatched ON address = coalesce(to_address, created_address)
)
SELECT address, arg_min(block_time, hash(address, block_time))::DATE AS active_day
FROM activity
GROUP BY address
ORDER BY address
