-- Which landed files the tables below reflect.
CREATE TABLE loaded_facts (
    batch VARCHAR NOT NULL,
    part VARCHAR NOT NULL
);

-- A transaction gains a version on each crawl date that brings a richer copy of it.
CREATE TABLE transaction_versions (
    hash VARCHAR,
    block_number BIGINT,
    block_time TIMESTAMP NOT NULL,
    from_address VARCHAR NOT NULL,
    to_address VARCHAR,
    created_address VARCHAR,
    value_wei DECIMAL(38, 0) NOT NULL,
    value_exact BOOLEAN NOT NULL,
    fee_wei DECIMAL(38, 0),
    kind VARCHAR,
    failed BOOLEAN,
    occurrence INTEGER,
    crawl_date DATE NOT NULL,
    valid_from DATE NOT NULL,
    valid_until DATE
);

CREATE MACRO transactions_on(as_of) AS TABLE
SELECT * EXCLUDE (valid_from, valid_until)
FROM transaction_versions
WHERE valid_from <= as_of AND (valid_until IS NULL OR as_of < valid_until);

CREATE VIEW transactions AS FROM transactions_on(DATE 'infinity');

CREATE TABLE coverage_facts (
    address VARCHAR NOT NULL,
    since TIMESTAMP,
    until TIMESTAMP,
    until_block BIGINT,
    complete BOOLEAN NOT NULL,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

-- One row per account whose own history is held. It is whole if the source that reaches furthest says so, and the
-- sources' spans leave no gap between them.
CREATE MACRO coverage_on(as_of) AS TABLE
WITH spans AS (
    SELECT *, since > max(until) OVER earlier AS follows_a_gap
    FROM coverage_facts
    WHERE crawl_date <= as_of AND address <> '0x0000000000000000000000000000000000000000'
    WINDOW earlier AS (PARTITION BY address ORDER BY since NULLS FIRST ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT
    address,
    first(source ORDER BY until DESC NULLS LAST, complete DESC, source) AS source,
    min(crawl_date) AS crawl_date,
    CASE WHEN NOT bool_or(since IS NULL AND until IS NOT NULL) THEN min(since) END AS since,
    max(until) AS until,
    first(complete ORDER BY until DESC NULLS LAST, complete DESC) AND bool_or(follows_a_gap) IS NOT TRUE AS complete
FROM spans
GROUP BY address;

CREATE VIEW coverage AS FROM coverage_on(DATE 'infinity');

CREATE TABLE labels_facts (
    address VARCHAR NOT NULL,
    label VARCHAR CHECK (label IN ('phishing', 'normal')),
    note VARCHAR,
    stated_at TIMESTAMP,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

-- What each source currently says of each address, and since when it has said so without a break.
CREATE MACRO source_labels_on(as_of) AS TABLE
WITH statements AS (
    SELECT *, row_number() OVER recency AS age, first_value(label) OVER recency AS current_label
    FROM labels_facts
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
SELECT address, label, source, min(crawl_date) AS crawl_date, first(note ORDER BY age) AS note
FROM standing
WHERE label IS NOT NULL
GROUP BY address, label, source;

-- The analyst beats every list, and a phishing list beats an assumed normal.
CREATE MACRO labeled_accounts_on(as_of) AS TABLE
FROM source_labels_on(as_of)
QUALIFY row_number() OVER (
    PARTITION BY address ORDER BY source = 'analyst' DESC, label = 'phishing' DESC, crawl_date, source
) = 1;

CREATE VIEW labeled_accounts AS FROM labeled_accounts_on(DATE 'infinity');

CREATE TABLE names_facts (
    address VARCHAR NOT NULL,
    name VARCHAR,
    service BOOLEAN,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

CREATE MACRO known_accounts_on(as_of) AS TABLE
SELECT address, first(name ORDER BY crawl_date DESC, source) AS name, coalesce(bool_or(service), false) AS service
FROM (
    FROM names_facts
    WHERE crawl_date <= as_of
    QUALIFY row_number() OVER (PARTITION BY address, source ORDER BY crawl_date DESC, name NULLS LAST, service) = 1
)
WHERE name IS NOT NULL
GROUP BY address;

CREATE VIEW known_accounts AS FROM known_accounts_on(DATE 'infinity');
