-- Each address's name, and why it is suspect, if it is. The analyst's "normal" clears it of all suspicion.
SELECT
    address,
    name,
    CASE
        WHEN standing = 'confirmed' THEN 'confirmed phishing'
        WHEN standing = 'listed' THEN 'on a phishing list'
        WHEN standing IN ('dismissed', 'service') THEN NULL
        WHEN address IN (SELECT address FROM flagged_accounts WHERE crawl_date = $night) THEN 'flagged'
    END AS suspicion
FROM (SELECT unnest($addresses::VARCHAR[]) AS address)
LEFT JOIN standings_on($lists_as_of) USING (address)
