SELECT id, address, score, reasons
FROM alerts
WHERE status <> 'cleared' AND NOT planted
    AND address NOT IN (SELECT address FROM labeled_accounts UNION SELECT address FROM known_accounts WHERE service)
ORDER BY score DESC, address
LIMIT 5
