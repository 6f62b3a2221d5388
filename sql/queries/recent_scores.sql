-- The scores of a date and of the few before it, without known phishing accounts: a longer list is no drift.
SELECT crawl_date, score
FROM scores
WHERE verdict <> 'too_little_history' AND known_label IS DISTINCT FROM 'phishing' AND crawl_date IN (
    SELECT crawl_date FROM alert_nights WHERE crawl_date < $day ORDER BY crawl_date DESC LIMIT $nights
)
UNION ALL
SELECT crawl_date, score
FROM scores
WHERE verdict <> 'too_little_history' AND known_label IS DISTINCT FROM 'phishing' AND crawl_date = $day
