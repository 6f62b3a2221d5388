-- The chain that this store's live facts are from.
CREATE TABLE chain_facts (
    chain_id BIGINT NOT NULL,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

CREATE TABLE watchlist_facts (
    address VARCHAR NOT NULL,
    watched BOOLEAN NOT NULL,
    stated_at TIMESTAMP NOT NULL,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

CREATE MACRO watchlist_on(as_of) AS TABLE
SELECT address, max(crawl_date) AS crawl_date
FROM watchlist_facts
WHERE crawl_date <= as_of
GROUP BY address
HAVING arg_max(watched, stated_at);

CREATE VIEW watchlist AS FROM watchlist_on(DATE 'infinity');

-- How far the explorer has been read for an account. A checkpoint lands in the same batch as its transactions.
CREATE TABLE checkpoints_facts (
    address VARCHAR NOT NULL,
    until_block BIGINT NOT NULL, -- every row up to here is held; -1 before the first
    transactions BIGINT NOT NULL,
    last_active TIMESTAMP,
    state VARCHAR NOT NULL CHECK (state IN ('whole', 'unfinished', 'cut_short', 'failed')),
    problem VARCHAR,
    checked_at TIMESTAMP NOT NULL,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

CREATE VIEW checkpoints AS
SELECT * EXCLUDE (source, batch)
FROM checkpoints_facts
QUALIFY row_number() OVER (PARTITION BY address ORDER BY until_block DESC, checked_at DESC) = 1;

-- The normal account drawn for each phishing account; null if its day's blocks offered none.
CREATE TABLE samples_facts (
    phishing_address VARCHAR NOT NULL,
    active_day DATE NOT NULL,
    address VARCHAR,
    block_number BIGINT,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

CREATE TABLE scans_facts (
    first_block BIGINT NOT NULL,
    last_block BIGINT NOT NULL,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

-- Unlabelled accounts that a scan found worth a look. The counts are of distinct accounts within that scan.
CREATE TABLE candidates_facts (
    address VARCHAR NOT NULL,
    senders BIGINT NOT NULL,
    phishing_senders BIGINT NOT NULL,
    phishing_receivers BIGINT NOT NULL,
    priority BIGINT NOT NULL,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

CREATE VIEW candidates AS SELECT * EXCLUDE (source, batch) FROM candidates_facts;

-- The accounts that crawls keep current, and why. A candidate is followed for 30 days.
CREATE MACRO followed_accounts_on(as_of) AS TABLE
SELECT address, arg_min(reason, urgency) AS reason, min(urgency) AS urgency, max(since) AS since, max(priority) AS priority
FROM (
    SELECT address, 'watched' AS reason, 0 AS urgency, crawl_date AS since, NULL AS priority FROM watchlist_on(as_of)
    UNION ALL
    SELECT address, 'labelled', 1, crawl_date, NULL FROM labeled_accounts_on(as_of)
    UNION ALL
    SELECT address, 'candidate', 2, crawl_date, priority FROM candidates WHERE as_of - crawl_date BETWEEN 0 AND 29
    UNION ALL
    SELECT address, 'imported', 3, NULL, NULL FROM coverage_facts WHERE source <> 'explorer' AND crawl_date <= as_of
)
WHERE address <> '0x0000000000000000000000000000000000000000'
GROUP BY address;

-- One row per crawl. It was whole if `problems` is null.
CREATE TABLE crawls_facts (
    finished_at TIMESTAMP NOT NULL,
    finalized_block BIGINT,
    finalized_time TIMESTAMP,
    explorer_calls BIGINT NOT NULL,
    node_calls BIGINT NOT NULL,
    accounts_fetched BIGINT NOT NULL,
    transactions_fetched BIGINT NOT NULL,
    accounts_cut_short BIGINT NOT NULL,
    accounts_left BIGINT NOT NULL,
    normals_sampled BIGINT NOT NULL,
    blocks_scanned BIGINT NOT NULL,
    candidates_found BIGINT NOT NULL,
    problems VARCHAR,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

CREATE VIEW crawls AS SELECT * EXCLUDE (source, batch) FROM crawls_facts;
