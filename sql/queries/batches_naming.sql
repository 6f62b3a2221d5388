-- The landed batches that hold the history of one of some accounts, say something of one, or cite one of some hashes.
WITH named AS (SELECT unnest($addresses) AS address)
SELECT batch FROM coverage_facts SEMI JOIN named USING (address)
UNION SELECT batch FROM fact_coverage_facts SEMI JOIN named USING (address)
UNION SELECT batch FROM labels_facts SEMI JOIN named USING (address)
UNION SELECT batch FROM names_facts SEMI JOIN named USING (address)
UNION SELECT batch FROM evidence_facts WHERE hash IN (SELECT unnest($hashes))
