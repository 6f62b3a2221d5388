-- The evidence from blocks that findings rest on. `asked` has the addresses whose findings must be whole.
WITH
kept AS NOT MATERIALIZED (SELECT *, found_on <= $day - 30 AS dormant FROM kept_evidence_on($day)),
accused AS (
    FROM asked
    UNION SELECT address FROM kept WHERE NOT minor AND NOT dormant
    UNION SELECT address FROM kept WHERE victim IN (FROM asked)
    UNION (
        SELECT address FROM kept WHERE minor AND NOT dormant AND victim IS NOT NULL AND $newest > 0
        GROUP BY address ORDER BY max(block_time) DESC, address LIMIT $newest
    )
)
SELECT * EXCLUDE (block_number, windowed, minor, found_on)
FROM kept
WHERE address IN (FROM accused) OR counterparty IN (FROM accused) OR address IS NULL AND NOT dormant
