-- What evidence about the `wanted` addresses leaves out: rows that may explain its transactions, such as who paid for
-- the gas, and rows about nobody.
WITH kept AS NOT MATERIALIZED (SELECT *, found_on <= $day - 30 AS dormant FROM kept_evidence_on($day))
FROM kept
WHERE victim IS NULL AND contains(details, '"0x') AND hash IN (FROM transactions_read) AND address NOT IN (FROM wanted)
UNION ALL
FROM kept WHERE address IS NULL AND NOT dormant
