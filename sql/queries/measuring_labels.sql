-- The labels that the scorecard measures against. An analyst's kind beats a list's, and a known case beats "normal".
WITH stated AS (
    SELECT address, label, source, crawl_date, kind FROM source_labels_on($day)
    UNION ALL
    SELECT address, 'phishing', source, crawl_date, kind FROM case_labels_facts WHERE crawl_date <= $day
)
SELECT
    address,
    unnest(first({label: label, source: source, crawl_date: crawl_date} ORDER BY source = 'analyst' DESC, label DESC, crawl_date, source)),
    coalesce(
        list(kind) FILTER (kind IS NOT NULL AND source = 'analyst'), list(kind) FILTER (kind IS NOT NULL), []
    ) AS kinds,
    address IN (SELECT address FROM coverage_on($day)) AS held
FROM stated
GROUP BY address
