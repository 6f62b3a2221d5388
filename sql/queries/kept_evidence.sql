-- All landed evidence about the `wanted` addresses.
SELECT *, found_on <= $day - 30 AS dormant FROM kept_evidence_on($day) WHERE address IN (FROM wanted)
