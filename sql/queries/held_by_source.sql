SELECT
    source,
    count(*) AS accounts,
    count(*) FILTER (crawl_date = $day) AS new,
    count(*) FILTER (NOT complete) AS cut_short,
    max(until) AS until
FROM coverage_on($day)
GROUP BY source
ORDER BY accounts DESC, source
