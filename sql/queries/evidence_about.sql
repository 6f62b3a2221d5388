-- The evidence from blocks about the `asked` addresses. Of one that is not wanted `whole`, a sample of its users.
WITH
own AS MATERIALIZED (FROM kept_evidence_on($day) JOIN asked USING (address)),
sizes AS (SELECT address, (count(*) - 1) // $most + 1 AS one_in FROM own GROUP BY address),
chosen AS (
    SELECT * EXCLUDE (whole, one_in), one_in > 1 AND NOT whole AS sampled FROM own JOIN sizes USING (address)
    WHERE whole OR hash(coalesce(victim, counterparty, hash)) % one_in::UBIGINT = 0
    UNION ALL BY NAME
    FROM kept_evidence_on($day) WHERE NOT minor AND counterparty IN (SELECT address FROM asked WHERE whole)
)
SELECT * EXCLUDE (block_number, windowed, minor, found_on), found_on <= $day - 30 AS dormant FROM chosen
