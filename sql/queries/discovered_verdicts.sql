-- A date's verdicts on the accounts that were discovered on it; null for one whose history is not held yet.
SELECT address, scores.verdict, scores.score, suspect, senders, phishing_senders, phishing_receivers
FROM candidates
LEFT JOIN scores USING (address, crawl_date)
WHERE crawl_date = $day
ORDER BY scores.score DESC NULLS LAST, address
