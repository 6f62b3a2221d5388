-- One row per crawl date whose alerts have been raised, even if there were none.
CREATE TABLE alert_nights (
    crawl_date DATE NOT NULL,
    model VARCHAR NOT NULL,
    threshold DOUBLE NOT NULL,
    scored BIGINT NOT NULL,
    judged BIGINT NOT NULL
);

-- What a date's champion flagged. A row depends on its own date alone: `alerts_on` compares the dates.
CREATE TABLE flagged_accounts (
    crawl_date DATE NOT NULL,
    address VARCHAR NOT NULL,
    score DOUBLE NOT NULL,
    eth_received DOUBLE NOT NULL,
    senders BIGINT NOT NULL,
    complete BOOLEAN NOT NULL,
    listing VARCHAR NOT NULL,
    themes VARCHAR[] NOT NULL,
    reasons VARCHAR NOT NULL
);

-- How far each model input lies from the normal accounts that the champion was trained on.
CREATE TABLE feature_drift (
    crawl_date DATE NOT NULL,
    feature VARCHAR NOT NULL,
    distance DOUBLE NOT NULL,
    median DOUBLE NOT NULL,
    usual_median DOUBLE NOT NULL,
    accounts BIGINT NOT NULL
);

-- The alerts that the webhook accepted.
CREATE TABLE deliveries_facts (
    address VARCHAR NOT NULL,
    delivered_at TIMESTAMP NOT NULL,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

CREATE MACRO alert_id(address) AS 'A-' || left(sha256(address), 10);

-- What everyone but the analyst says of an address.
CREATE MACRO listings_on(as_of) AS TABLE
WITH listed AS (
    SELECT address, max(label) AS label, string_agg(source || ': ' || label, ', ' ORDER BY source) AS lists
    FROM source_labels_on(as_of)
    WHERE source <> 'analyst'
    GROUP BY address
)
SELECT
    address, label, lists, name,
    CASE
        WHEN label = 'phishing' THEN 'listed'
        WHEN service THEN 'service'
        WHEN label = 'normal' THEN 'listed_normal'
        ELSE 'find'
    END AS listing
FROM listed FULL JOIN known_accounts_on(as_of) USING (address);

CREATE VIEW analyst_labels AS
SELECT address, label, crawl_date AS labelled_on, note
FROM source_labels_on(DATE 'infinity')
WHERE source = 'analyst';

-- The lists as of a date, under the analyst's labels as they are now: a correction must not wait for a run.
CREATE MACRO standings_on(as_of) AS TABLE
SELECT
    address, name, lists, note, labelled_on,
    coalesce(mine.label, theirs.label) AS known_label,
    theirs.label AS list_label,
    coalesce(listing, 'find') AS listing,
    CASE mine.label WHEN 'phishing' THEN 'confirmed' WHEN 'normal' THEN 'dismissed' ELSE listing END AS standing
FROM listings_on(as_of) AS theirs FULL JOIN analyst_labels AS mine USING (address);

-- Every account flagged on a night or on the one before it, with what changed between the two.
CREATE MACRO alerts_on(night, lists_as_of := NULL) AS TABLE
WITH
tonight AS (FROM flagged_accounts WHERE crawl_date = night),
earlier AS (FROM flagged_accounts WHERE crawl_date = (SELECT max(crawl_date) FROM alert_nights WHERE crawl_date < night)),
rescored AS (SELECT address, score, reasons, complete FROM scores WHERE crawl_date = night),
firsts AS (SELECT address, min(crawl_date) AS first_flagged FROM flagged_accounts WHERE crawl_date <= night GROUP BY ALL),
compared AS (
    SELECT
        address,
        tonight.score IS NOT NULL AS is_flagged,
        earlier.score IS NOT NULL AS was_flagged,
        coalesce(tonight.score, rescored.score) AS score,
        coalesce(tonight.eth_received, earlier.eth_received) AS eth_received,
        coalesce(tonight.senders, earlier.senders) AS senders,
        coalesce(tonight.complete, earlier.complete) AS complete,
        coalesce(tonight.themes, []) AS themes,
        coalesce(tonight.reasons, rescored.reasons, 'its history is no longer held') AS reasons,
        nullif(concat_ws(
            '; ',
            CASE WHEN tonight.senders <> earlier.senders
                THEN format('senders {:+d}', tonight.senders - earlier.senders) END,
            CASE WHEN abs(tonight.eth_received - earlier.eth_received) >= 0.001
                THEN format('ETH {:+.3f}', tonight.eth_received - earlier.eth_received) END,
            CASE WHEN tonight.score IS NULL OR abs(tonight.score - earlier.score) >= 0.05
                THEN format('score was {:.3f}', earlier.score) END,
            CASE WHEN coalesce(known.listing, 'find') <> earlier.listing THEN
                CASE known.listing
                    WHEN 'listed' THEN 'now on a phishing list'
                    WHEN 'listed_normal' THEN 'now listed as normal'
                    WHEN 'service' THEN 'now a known service'
                    ELSE 'no longer on a list'
                END
            END
        ), '') AS change,
        coalesce(standing, 'find') AS standing,
        name, known_label, list_label, lists, note, labelled_on, first_flagged
    FROM tonight
    FULL JOIN earlier USING (address)
    LEFT JOIN rescored USING (address)
    LEFT JOIN standings_on(coalesce(lists_as_of, night)) AS known USING (address)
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

CREATE VIEW alerts AS FROM alerts_on((SELECT max(crawl_date) FROM alert_nights), lists_as_of := DATE 'infinity');
