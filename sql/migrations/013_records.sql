-- Labels and the watchlist live in records.sqlite. These are copies for SQL: each writer renews them, and a reader
-- that finds one behind puts the real rows in its place. What earlier releases landed is read into that file once.
CREATE TABLE label_records (
    address VARCHAR, label VARCHAR, note VARCHAR, author VARCHAR, stated_at TIMESTAMP, kind VARCHAR, known VARCHAR[]
);
CREATE TABLE watch_records (address VARCHAR, watched BOOLEAN, stated_at TIMESTAMP, crawl_date DATE);

CREATE OR REPLACE VIEW label_history AS SELECT * EXCLUDE (known) FROM label_records;

CREATE OR REPLACE VIEW analyst_labels AS
SELECT address, label, stated_at::DATE AS labelled_on, note, author, kind
FROM label_records
QUALIFY row_number() OVER (PARTITION BY address ORDER BY stated_at DESC, label DESC NULLS LAST) = 1
    AND label IS NOT NULL;

CREATE OR REPLACE MACRO watchlist_on(as_of) AS TABLE
SELECT address, max(crawl_date) AS crawl_date
FROM watch_records
WHERE crawl_date <= as_of
GROUP BY address
HAVING arg_max(watched, stated_at);

-- A label may name a kind of phishing.
ALTER TABLE labels_facts ADD kind VARCHAR;

-- Everything that a list or an analyst said. For training, `unsure` is no label.
CREATE VIEW label_statements AS
FROM labels_facts WHERE source <> 'analyst'
UNION ALL
SELECT address, nullif(label, 'unsure'), note, stated_at, 'analyst', stated_at::DATE, stated_at::VARCHAR, kind
FROM label_records;

-- What each source currently says of each address, and since when it has said so without a break.
CREATE OR REPLACE MACRO source_labels_on(as_of) AS TABLE
WITH statements AS (
    SELECT *, row_number() OVER recency AS age, first_value(label) OVER recency AS current_label
    FROM label_statements
    WHERE crawl_date <= as_of AND address <> '0x0000000000000000000000000000000000000000'
    WINDOW recency AS (
        PARTITION BY address, source
        ORDER BY crawl_date DESC, stated_at DESC NULLS LAST, label DESC NULLS LAST, note NULLS LAST
    )
),
standing AS (
    FROM statements
    QUALIFY bool_and(label IS NOT DISTINCT FROM current_label) OVER (PARTITION BY address, source ORDER BY age)
)
SELECT address, label, source, min(crawl_date) AS crawl_date, first(note ORDER BY age) AS note,
    first(kind ORDER BY age) AS kind
FROM standing
WHERE label IS NOT NULL
GROUP BY address, label, source;

CREATE OR REPLACE VIEW labeled_accounts AS FROM labeled_accounts_on(DATE 'infinity');

-- What a night's findings rested on: a digest of the facts and the detectors, and how many labels had been given.
ALTER TABLE alert_nights ADD basis VARCHAR;
ALTER TABLE alert_nights ADD labels BIGINT;

-- Standings are worked out in `detectors.standings` alone, so `phish sql` adds them to these alerts.
DROP VIEW alerts;
DROP MACRO TABLE standings_on;
DROP MACRO TABLE listings_on;
ALTER TABLE flagged_accounts DROP causes;

-- Every account flagged on a night or on the one before it, with what changed between the two.
CREATE OR REPLACE MACRO alerts_on(night) AS TABLE
WITH
tonight AS (FROM flagged_accounts WHERE crawl_date = night),
earlier AS (FROM flagged_accounts WHERE crawl_date = (SELECT max(crawl_date) FROM alert_nights WHERE crawl_date < night)),
rescored AS (SELECT address, score, reasons, complete FROM scores WHERE crawl_date = night),
recounted AS (FROM takings WHERE crawl_date = night),
firsts AS (SELECT address, min(crawl_date) AS first_flagged FROM flagged_accounts WHERE crawl_date <= night GROUP BY ALL),
compared AS (
    SELECT
        address,
        tonight.score IS NOT NULL AS is_flagged,
        earlier.score IS NOT NULL AS was_flagged,
        coalesce(earlier.listing, tonight.listing) AS earlier_listing,
        coalesce(tonight.urgent AND NOT earlier.urgent, false) AS turned_urgent,
        coalesce(tonight.score, rescored.score) AS score,
        coalesce(tonight.eth_received, recounted.eth_received) AS eth_received,
        coalesce(tonight.senders, recounted.senders) AS senders,
        coalesce(tonight.complete, rescored.complete) AS complete,
        coalesce(tonight.themes, []) AS themes,
        coalesce(tonight.reasons, rescored.reasons, 'no detector reports it any more') AS reasons,
        nullif(concat_ws(
            '; ',
            CASE WHEN coalesce(tonight.senders, recounted.senders) <> earlier.senders
                THEN format('senders {:+d}', coalesce(tonight.senders, recounted.senders) - earlier.senders) END,
            CASE WHEN abs(coalesce(tonight.eth_received, recounted.eth_received) - earlier.eth_received) >= 0.001
                THEN format('ETH {:+.3f}', coalesce(tonight.eth_received, recounted.eth_received) - earlier.eth_received) END,
            CASE WHEN tonight.score IS NULL OR abs(tonight.score - earlier.score) >= 0.05
                THEN format('score was {:.3f}', earlier.score) END,
            CASE WHEN tonight.victims <> earlier.victims THEN format('victims {:+d}', tonight.victims - earlier.victims) END,
            CASE WHEN list_sort(tonight.kinds) <> list_sort(earlier.kinds)
                THEN 'kinds were ' || replace(array_to_string(earlier.kinds, ', '), '_', ' ') END,
            CASE WHEN turned_urgent THEN 'now urgent' END
        ), '') AS change,
        first_flagged,
        coalesce(tonight.kinds, earlier.kinds) AS kinds,
        coalesce(tonight.urgent, false) AS urgent,
        coalesce(tonight.planted, earlier.planted) AS planted,
        coalesce(tonight.hits_watched, false) AS hits_watched,
        coalesce(tonight.last_active, recounted.last_active) AS last_active,
        coalesce(tonight.stake, tonight.eth_received, recounted.eth_received) AS stake,
        tonight.victims, tonight.losses, tonight.campaign
    FROM tonight
    FULL JOIN earlier USING (address)
    LEFT JOIN rescored USING (address)
    LEFT JOIN recounted USING (address)
    LEFT JOIN firsts USING (address)
)
SELECT
    alert_id(address) AS id,
    CASE
        WHEN NOT is_flagged THEN 'cleared'
        WHEN NOT was_flagged THEN 'new'
        WHEN change IS NOT NULL THEN 'changed'
        ELSE 'unchanged'
    END AS status,
    * EXCLUDE (is_flagged, was_flagged)
FROM compared;

CREATE VIEW alerts AS FROM alerts_on((SELECT max(crawl_date) FROM alert_nights));
