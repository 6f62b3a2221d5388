-- The team's record. A statement lands together with its row of `labels_facts`, in which `unsure` is no label.
CREATE TABLE reviews_facts (
    address VARCHAR NOT NULL,
    label VARCHAR CHECK (label IN ('phishing', 'normal', 'unsure')), -- null takes the label back
    note VARCHAR,
    author VARCHAR,
    stated_at TIMESTAMP NOT NULL,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

-- Every statement of an analyst. Those from before labels had authors stand in `labels_facts` alone.
CREATE VIEW label_history AS
SELECT address, label, note, author, stated_at FROM reviews_facts
UNION ALL
SELECT address, label, note, NULL, coalesce(stated_at, crawl_date)
FROM labels_facts
WHERE source = 'analyst' AND batch NOT IN (SELECT batch FROM reviews_facts);

CREATE OR REPLACE VIEW analyst_labels AS
SELECT address, label, stated_at::DATE AS labelled_on, note, author
FROM label_history
QUALIFY row_number() OVER (PARTITION BY address ORDER BY stated_at DESC, label DESC NULLS LAST) = 1
    AND label IS NOT NULL;

-- What everyone but the analyst says of an address.
CREATE OR REPLACE MACRO listings_on(as_of) AS TABLE
WITH listed AS (
    SELECT
        address,
        max(label) AS label,
        string_agg(source || ': ' || label, ', ' ORDER BY source) AS lists,
        string_agg(source, ', ' ORDER BY source) FILTER (label = 'phishing') AS listed_by
    FROM source_labels_on(as_of)
    WHERE source <> 'analyst'
    GROUP BY address
)
SELECT
    address, label, lists, listed_by, name, service, sanctioned,
    CASE
        WHEN label = 'phishing' THEN 'listed'
        WHEN service THEN 'service'
        WHEN label = 'normal' THEN 'listed_normal'
        ELSE 'find'
    END AS listing
FROM listed FULL JOIN known_accounts_on(as_of) USING (address);

-- The lists as of a date, under the analyst's labels as they are now: a correction must not wait for a run.
CREATE OR REPLACE MACRO standings_on(as_of) AS TABLE
SELECT
    address, theirs.* EXCLUDE (address, label, listing), note, labelled_on, author,
    coalesce(nullif(mine.label, 'unsure'), theirs.label) AS known_label,
    mine.label AS analyst_label,
    theirs.label AS list_label,
    coalesce(listing, 'find') AS listing,
    CASE
        WHEN mine.label = 'phishing' THEN 'confirmed'
        WHEN mine.label = 'normal' THEN 'dismissed'
        WHEN mine.label = 'unsure' AND listing IS DISTINCT FROM 'listed' THEN 'unsure'
        ELSE listing
    END AS standing
FROM listings_on(as_of) AS theirs FULL JOIN analyst_labels AS mine USING (address);

-- What each held account had been paid by a date, so that an alert which clears shows that night's figures.
CREATE TABLE takings (
    crawl_date DATE NOT NULL,
    address VARCHAR NOT NULL,
    eth_received DOUBLE NOT NULL,
    senders BIGINT NOT NULL,
    last_active TIMESTAMP
);

-- The attacks on watched accounts, as steps of findings. An approval of a suspect has the kind `approval`.
CREATE TABLE watch_hits (
    crawl_date DATE NOT NULL,
    address VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    hash VARCHAR,
    block_time TIMESTAMP,
    shows VARCHAR,
    victim VARCHAR NOT NULL,
    counterparty VARCHAR,
    asset VARCHAR,
    amount VARCHAR
);

-- Set if the message told of an attack on a watched account, and not of the address's alert.
ALTER TABLE deliveries_facts ADD attack VARCHAR;

-- An alert is one address's findings on one night. Its history need not be held, and then its takings are unknown.
ALTER TABLE flagged_accounts ALTER eth_received DROP NOT NULL;
ALTER TABLE flagged_accounts ALTER senders DROP NOT NULL;
ALTER TABLE flagged_accounts ALTER complete DROP NOT NULL;
ALTER TABLE flagged_accounts ADD kinds VARCHAR[] DEFAULT ['payment_scam'];
ALTER TABLE flagged_accounts ADD urgent BOOLEAN DEFAULT false;
ALTER TABLE flagged_accounts ADD planted BOOLEAN DEFAULT false; -- a look-alike that nobody has paid
ALTER TABLE flagged_accounts ADD victims BIGINT; -- as the losses, of findings other than the payment model's on the coin
ALTER TABLE flagged_accounts ADD losses VARCHAR;
ALTER TABLE flagged_accounts ADD stake DOUBLE; -- roughly, in the chain's coin; it only orders alerts
ALTER TABLE flagged_accounts ADD last_active TIMESTAMP;
ALTER TABLE flagged_accounts ADD campaign VARCHAR;
ALTER TABLE flagged_accounts ADD causes VARCHAR[]; -- of an alert that is only `linked`
ALTER TABLE flagged_accounts ADD hits_watched BOOLEAN DEFAULT false;

-- Every account flagged on a night or on the one before it, with what changed between the two.
CREATE OR REPLACE MACRO alerts_on(night, lists_as_of := NULL) AS TABLE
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
            CASE WHEN tonight.urgent AND NOT earlier.urgent THEN 'now urgent' END,
            CASE WHEN coalesce(known.listing, 'find') <> coalesce(earlier.listing, tonight.listing) THEN
                CASE known.listing
                    WHEN 'listed' THEN 'now on a phishing list'
                    WHEN 'listed_normal' THEN 'now listed as normal'
                    WHEN 'service' THEN 'now a known service'
                    ELSE 'no longer on a list'
                END
            END
        ), '') AS change,
        coalesce(standing, 'find') AS standing,
        coalesce(known.listing, 'find') AS listing,
        known.* EXCLUDE (address, standing, listing),
        first_flagged,
        coalesce(tonight.kinds, earlier.kinds) AS kinds,
        coalesce(tonight.urgent, false) AS urgent,
        coalesce(tonight.planted, earlier.planted) AS planted,
        coalesce(tonight.hits_watched, false) AS hits_watched,
        coalesce(tonight.last_active, recounted.last_active) AS last_active,
        coalesce(tonight.stake, tonight.eth_received, recounted.eth_received) AS stake,
        tonight.victims, tonight.losses, tonight.campaign, tonight.causes
    FROM tonight
    FULL JOIN earlier USING (address)
    LEFT JOIN rescored USING (address)
    LEFT JOIN recounted USING (address)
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
    * EXCLUDE (is_flagged, was_flagged, earlier_listing),
    -- It was open, and a list has taken it off the queue.
    earlier_listing IN ('find', 'listed_normal') AND listing IN ('listed', 'service') AS newly_listed
FROM compared;

CREATE OR REPLACE VIEW alerts AS
FROM alerts_on((SELECT max(crawl_date) FROM alert_nights), lists_as_of := DATE 'infinity');
