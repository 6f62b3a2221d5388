WITH asked AS (SELECT unnest($addresses::VARCHAR[]))

SELECT address FROM screened_steps WHERE crawl_date <= $day AND (address IN (FROM asked) OR victim IN (FROM asked))
UNION
SELECT lookalike FROM planted_lookalikes WHERE crawl_date <= $day AND (lookalike IN (FROM asked) OR victim IN (FROM asked))
