-- The addresses that could have more than a minor finding, each with the number of rows that could lead to one.
SELECT address, count(*) AS rows FROM kept_evidence_on($day)
WHERE found_on > $day - 30 AND address IS NOT NULL AND (NOT minor OR victim IS NOT NULL AND sign IN (FROM background))
GROUP BY address
