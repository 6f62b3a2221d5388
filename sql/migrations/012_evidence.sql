-- Evidence from screened blocks lands, and findings are a view of it. `found_on` is the crawl date of the screening.
CREATE TABLE screened_facts (
    block_number BIGINT NOT NULL, block_time TIMESTAMP, transactions BIGINT NOT NULL,
    found_on DATE NOT NULL, kept_at TIMESTAMP NOT NULL,
    source VARCHAR NOT NULL, crawl_date DATE NOT NULL, batch VARCHAR NOT NULL
);

-- `details` has the detector's own columns as JSON. A `refuted` row takes back an earlier one that equals it.
CREATE TABLE evidence_facts (
    kind VARCHAR NOT NULL, sign VARCHAR NOT NULL, address VARCHAR, role VARCHAR, victim VARCHAR, hash VARCHAR,
    block_time TIMESTAMP, counterparty VARCHAR, asset VARCHAR, amount VARCHAR, account VARCHAR, details VARCHAR,
    block_number BIGINT, windowed BOOLEAN NOT NULL, minor BOOLEAN NOT NULL, refuted BOOLEAN NOT NULL,
    found_on DATE NOT NULL, kept_at TIMESTAMP NOT NULL,
    source VARCHAR NOT NULL, crawl_date DATE NOT NULL, batch VARCHAR NOT NULL
);
-- The signs that are too common to keep for more than a month.
CREATE TABLE brief_evidence_facts AS FROM evidence_facts;

-- A block's newest screening replaces what earlier ones found in it.
CREATE MACRO kept_evidence_on(as_of) AS TABLE
WITH
newest AS (SELECT block_number, max(kept_at) AS screened_at FROM screened_facts WHERE found_on <= as_of GROUP BY ALL),
stated AS NOT MATERIALIZED (
    FROM evidence_facts WHERE found_on <= as_of AND found_on >= least(as_of, current_date) - 365
    UNION ALL
    FROM brief_evidence_facts WHERE found_on <= as_of AND found_on >= least(as_of, (SELECT max(found_on) FROM screened_facts)) - 31
)
SELECT held.* EXCLUDE (refuted, kept_at, source, crawl_date, batch)
FROM stated AS held LEFT JOIN newest USING (block_number)
ANTI JOIN (FROM stated WHERE refuted) AS later
    ON later.block_number = held.block_number AND later.kept_at > held.kept_at
    AND (later.sign, later.address, later.victim, later.hash, later.counterparty, later.amount, later.details)
    IS NOT DISTINCT FROM (held.sign, held.address, held.victim, held.hash, held.counterparty, held.amount, held.details)
WHERE NOT refuted AND (block_number IS NULL OR kept_at >= screened_at);

ALTER TABLE watched_approvals RENAME TO watched_approvals_facts;
ALTER TABLE watched_approvals_facts ADD source VARCHAR DEFAULT 'screening';
ALTER TABLE watched_approvals_facts ADD batch VARCHAR DEFAULT 'unlanded';
CREATE VIEW watched_approvals AS SELECT * EXCLUDE (source, batch) FROM watched_approvals_facts;

-- What release 0.2.0 kept lands once this script has run. It kept steps, which no later detector can judge again.
INSERT INTO screened_facts BY NAME
SELECT *, crawl_date AS found_on, crawl_date AS kept_at, 'screening' AS source, 'unlanded' AS batch
FROM screened_block_counts;

INSERT INTO evidence_facts BY NAME
SELECT
    * EXCLUDE (shows, score, urgent), 'kept_by_0.2.0' AS sign,
    json_object('shows', shows, 'score', score, 'urgent', urgent) AS details,
    false AS windowed, false AS minor, false AS refuted, crawl_date AS found_on, crawl_date AS kept_at,
    'screening' AS source, 'unlanded' AS batch
FROM screened_steps;

-- Once a look-alike has been paid, the real counterparty may seem to imitate it.
CREATE TEMPORARY TABLE plants AS
SELECT
    plant.*, 'address_poisoning' AS kind, lookalike AS address, 'lookalike' AS role, imitated AS counterparty,
    true AS windowed, false AS refuted, 'screening' AS source, 'unlanded' AS batch
FROM planted_lookalikes AS plant
WHERE NOT EXISTS (
    FROM planted_lookalikes AS mirror
    WHERE (mirror.victim, mirror.lookalike, mirror.imitated) = (plant.victim, plant.imitated, plant.lookalike)
        AND mirror.block_time <= plant.block_time
);

INSERT INTO brief_evidence_facts BY NAME
SELECT
    * EXCLUDE (lookalike, imitated, bait, imitated_asset, proven, first_digits, last_digits, pair),
    json_object('bait', bait, 'proven', proven, 'imitated_asset', imitated_asset) AS details,
    'lookalike_planted' AS sign, true AS minor, crawl_date AS found_on, crawl_date AS kept_at
FROM plants;

INSERT INTO evidence_facts BY NAME
SELECT
    paid.* EXCLUDE (lookalike, pair), kind, address, role, counterparty, windowed, refuted, source, batch,
    'lookalike_paid' AS sign, false AS minor, paid.crawl_date AS found_on, paid.crawl_date AS kept_at
FROM lookalike_payments AS paid JOIN plants USING (victim, lookalike)
WHERE paid.block_time > plants.block_time AND paid.block_time <= plants.block_time + INTERVAL 30 DAY
QUALIFY row_number() OVER (PARTITION BY paid.rowid ORDER BY plants.block_time, imitated) = 1;

DROP TABLE plants;
DROP TABLE planted_lookalikes;
DROP TABLE lookalike_payments;
DROP TABLE screened_steps;
DROP TABLE screened_block_counts;

CREATE VIEW screened_steps AS
SELECT found_on AS crawl_date, * EXCLUDE (found_on, account, windowed, minor) FROM kept_evidence_on(DATE 'infinity');

CREATE VIEW planted_lookalikes AS
SELECT
    crawl_date, hash, block_time, victim, address AS lookalike, counterparty AS imitated, details ->> 'bait' AS bait,
    asset
FROM screened_steps
WHERE sign = 'lookalike_planted';

CREATE VIEW lookalike_payments AS
SELECT crawl_date, hash, block_time, victim, address AS lookalike, asset, amount
FROM screened_steps
WHERE sign = 'lookalike_paid';

-- A block counts once, on the date on which it was first screened.
CREATE VIEW screened_block_counts AS
SELECT min(found_on) AS crawl_date, block_number, arg_max(transactions, kept_at)::INTEGER AS transactions
FROM screened_facts
GROUP BY block_number;

-- Each asset writes a table of its own.
ALTER TABLE findings ADD COLUMN evidence.element.sign VARCHAR;
ALTER TABLE findings ADD signs VARCHAR[];
ALTER TABLE findings ADD minor BOOLEAN;
ALTER TABLE findings ADD version VARCHAR;
CREATE TABLE linked_findings AS
SELECT * REPLACE (false AS minor) FROM findings WHERE kind = 'linked';
CREATE TABLE direct_findings AS
SELECT * REPLACE (kind = 'address_poisoning' AND urgent IS NOT TRUE AS minor) FROM findings WHERE kind <> 'linked';
DROP TABLE findings;
CREATE VIEW findings AS FROM direct_findings UNION ALL FROM linked_findings;
