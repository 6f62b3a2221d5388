SELECT address
FROM (
    SELECT address, score, victim FROM screened_steps WHERE crawl_date = $day
    UNION ALL
    SELECT lookalike, 1, victim FROM lookalike_payments WHERE crawl_date = $day
)
GROUP BY address
ORDER BY max(score) DESC, count(DISTINCT victim) DESC, address
