-- A row for each address and each source that would block it, with the newest findings against the address.
-- An analyst's "normal" takes it off every list but one of sanctions, and so does being a known service.
WITH
said AS (
    SELECT address, source, crawl_date AS since, note, 'phishing' AS why
    FROM source_labels_on(DATE 'infinity')
    WHERE label = 'phishing' AND source <> 'analyst'
    UNION ALL
    SELECT address, 'analyst', labelled_on, note, 'confirmed' FROM analyst_labels WHERE label = 'phishing'
    UNION ALL
    SELECT address, source, min(crawl_date), NULL, 'sanctioned'
    FROM names_facts
    WHERE name = $sanctioned AND address IN (SELECT address FROM known_accounts WHERE sanctioned)
    GROUP BY address, source
    UNION ALL
    SELECT DISTINCT address, 'findings', crawl_date, NULL, 'flagged'
    FROM findings
    WHERE crawl_date = newest_night() AND kind <> 'linked'
),
spared AS (
    SELECT address FROM analyst_labels WHERE label = 'normal' UNION SELECT address FROM known_accounts WHERE service
),
newest AS (
    SELECT address, kind, reasons, transactions[:$most_hashes] AS transactions
    FROM findings
    QUALIFY row_number() OVER (PARTITION BY address, kind ORDER BY crawl_date DESC) = 1
),
found AS (
    SELECT
        address,
        list(kind ORDER BY kind) AS kinds,
        string_agg(reasons, '; ' ORDER BY kind) AS reasons,
        flatten(list(transactions ORDER BY kind)) AS transactions
    FROM newest
    GROUP BY address
)
SELECT address, source, why, since, coalesce(kinds, []) AS kinds, note, reasons, coalesce(transactions, []) AS transactions
FROM said LEFT JOIN found USING (address)
WHERE why IN ('confirmed', 'sanctioned') OR address NOT IN (FROM spared)
ORDER BY address, source, why
