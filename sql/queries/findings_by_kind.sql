-- How many accounts each detector flags on a date, with the one that it scores highest.
SELECT
    kind, count(*) AS accounts,
    first(address ORDER BY score DESC, address) AS example, first(reasons ORDER BY score DESC, address) AS reasons
FROM findings
WHERE crawl_date = $day
GROUP BY kind
ORDER BY kind
