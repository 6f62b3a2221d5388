-- A row for each thing that a list or the analyst says of an address.
SELECT address, name, service, sanctioned FROM known_accounts_on($day)
UNION ALL BY NAME
SELECT address, string_agg(source, ', ' ORDER BY source) AS listed_by
FROM source_labels_on($day)
WHERE label = 'phishing' AND source <> 'analyst'
GROUP BY address
UNION ALL BY NAME
SELECT address, label AS analyst FROM analyst_labels
