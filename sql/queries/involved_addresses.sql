-- Who wronged or imitated an `asked` address, and the newest minor accused.
WITH kept AS NOT MATERIALIZED (
    SELECT *, found_on <= $day - 30 AS dormant FROM kept_evidence_on($day)
    UNION ALL BY NAME SELECT *, false AS dormant FROM head
)
SELECT address FROM kept WHERE victim IS NOT NULL AND (victim IN (FROM asked) OR counterparty IN (FROM asked))
UNION (
    SELECT address FROM kept
    WHERE minor AND NOT dormant AND victim IS NOT NULL AND sign NOT IN (FROM background) AND $newest > 0
    GROUP BY address ORDER BY max(block_time) DESC, address LIMIT $newest
)
