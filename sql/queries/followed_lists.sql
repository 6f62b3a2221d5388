-- Each followed list as of a date. Its age counts from the last change that we saw, so it may be older than that.
WITH statements AS (
    SELECT source, crawl_date FROM labels_facts UNION SELECT source, crawl_date FROM names_facts
),
changes AS (
    SELECT source[6:] AS name, max(crawl_date) AS changed_on
    FROM statements
    WHERE source LIKE 'list:%' AND crawl_date <= $day
    GROUP BY source
),
reads AS (
    SELECT
        name,
        arg_max(entries, read_at) FILTER (problem IS NULL) AS entries,
        arg_max(skipped, read_at) FILTER (problem IS NULL) AS skipped,
        max(read_at) FILTER (problem IS NULL) AS read_at,
        last(problem ORDER BY read_at) AS problem
    FROM list_reads_facts
    WHERE crawl_date <= $day
    GROUP BY name
)
SELECT name, entries, skipped, read_at, changed_on, $day - changed_on AS age_days, problem
FROM reads
FULL JOIN changes USING (name)
ORDER BY name
