SELECT id, address, score, reasons
FROM alerts
WHERE standing = 'find' AND status <> 'cleared' AND NOT planted
ORDER BY score DESC, address
LIMIT 5
