-- A find is a flagged account that is neither listed, a known service nor a planted look-alike. The analyst's labels are
-- left aside, so that reviewing alerts does not rewrite the past.
WITH
nights AS (
    SELECT *, lag(crawl_date) OVER (ORDER BY crawl_date) AS night_before
    FROM alert_nights
    WHERE crawl_date <= $day
    ORDER BY crawl_date DESC
    LIMIT $nights
),
counted AS (
    SELECT
        nights.crawl_date,
        count(*) AS flagged,
        count(*) FILTER (tonight.listing IN ('find', 'listed_normal') AND NOT tonight.planted) AS finds,
        count(*) FILTER (tonight.listing IN ('find', 'listed_normal') AND NOT tonight.planted AND earlier.address IS NULL) AS new_finds
    FROM nights
    JOIN flagged_accounts AS tonight USING (crawl_date)
    LEFT JOIN flagged_accounts AS earlier ON earlier.crawl_date = night_before AND earlier.address = tonight.address
    GROUP BY ALL
)
SELECT
    crawl_date, model, scored, judged,
    coalesce(flagged, 0) AS flagged, coalesce(finds, 0) AS finds, coalesce(new_finds, 0) AS new_finds
FROM nights LEFT JOIN counted USING (crawl_date)
ORDER BY crawl_date
