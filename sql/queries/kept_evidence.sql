-- All evidence from blocks about the `wanted` addresses, landed or at the chain's `head`.
WITH kept AS NOT MATERIALIZED (
    SELECT *, found_on <= $day - 30 AS dormant FROM kept_evidence_on($day)
    UNION ALL BY NAME SELECT *, false AS dormant FROM head
)
FROM kept WHERE address IN (FROM wanted)
