SELECT address, score, reasons
FROM scores
WHERE crawl_date = $day AND verdict = 'phishing' AND known_label IS NULL
ORDER BY score DESC, address
LIMIT 5;
