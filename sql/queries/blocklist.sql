-- A row for each address and each list that would block it. Whom that spares is for the standings to say.
SELECT address, source, 'phishing' AS why, crawl_date AS since, note
FROM source_labels_on(DATE 'infinity')
WHERE label = 'phishing' AND source <> 'analyst'
UNION ALL
SELECT address, source, 'sanctioned', min(crawl_date), NULL
FROM names_facts
WHERE name = $sanctioned AND address IN (SELECT address FROM known_accounts WHERE sanctioned)
GROUP BY address, source
