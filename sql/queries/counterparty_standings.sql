-- Each address's name, and why it is suspect, if it is. An analyst's "normal" clears it of all but a sanction.
SELECT
    address,
    name,
    CASE
        WHEN sanctioned THEN 'sanctioned'
        WHEN standing = 'confirmed' THEN 'confirmed phishing'
        WHEN standing = 'listed' THEN 'on a phishing list'
        WHEN standing IN ('dismissed', 'service') THEN NULL
        WHEN list_contains($flagged::VARCHAR[], address) OR address IN (
            SELECT address FROM flagged_accounts
            WHERE crawl_date = (SELECT max(crawl_date) FROM alert_nights WHERE crawl_date <= $day)
        ) THEN 'flagged'
    END AS suspicion
FROM (SELECT unnest($addresses::VARCHAR[]) AS address)
LEFT JOIN standings_on($day) USING (address)
