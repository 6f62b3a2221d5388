-- What everyone but the analysts says of each address. What follows from it is for `detectors.standings` to say.
WITH listed AS (
    SELECT
        address,
        max(label) AS list_label,
        min(kind) FILTER (label = 'phishing') AS list_kind,
        string_agg(source || ': ' || label, ', ' ORDER BY source) AS lists,
        list(source ORDER BY source) FILTER (label = 'phishing') AS listed_in,
        max(crawl_date) FILTER (label = 'phishing') AS listed_on,
        string_agg(source, ', ' ORDER BY source) FILTER (label = 'phishing') AS listed_by,
        string_agg(source, ', ' ORDER BY source) FILTER (label = 'normal') AS normal_by
    FROM source_labels_on($day)
    WHERE source <> 'analyst'
    GROUP BY address
)
FROM listed FULL JOIN known_accounts_on($day) USING (address)
