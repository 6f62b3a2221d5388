-- The evidence from blocks about the `asked` addresses. Of one that is not wanted `whole`, a sample of its users.
WITH
kept AS NOT MATERIALIZED (SELECT *, found_on <= $day - 30 AS dormant FROM kept_evidence_on($day)),
crowded AS (
    SELECT address, count(*) // $most + 1 AS one_in
    FROM kept WHERE address IN (SELECT address FROM asked WHERE NOT whole)
    GROUP BY address HAVING count(*) > $most
)
SELECT * EXCLUDE (block_number, windowed, minor, found_on, one_in)
FROM kept LEFT JOIN crowded USING (address)
WHERE address IN (SELECT address FROM asked) AND hash(coalesce(victim, counterparty, hash)) % coalesce(one_in, 1)::UBIGINT = 0
    OR counterparty IN (SELECT address FROM asked WHERE whole) AND NOT minor
