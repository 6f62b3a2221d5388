-- A fact gains a version on each crawl date that brings a richer copy of it. A uint256 is decimal text.
-- Hashes are not compressed, which would double the time of a load and of a look-up.
CREATE MACRO versions_on(versions, as_of) AS TABLE
SELECT COLUMNS(lambda name: NOT starts_with(name, 'valid_') AND NOT ends_with(name, '_tag'))
FROM query_table(versions)
WHERE valid_from <= as_of AND (valid_until IS NULL OR as_of < valid_until);

-- The column `x_tag` holds `tag(x)`: some middle digits as a number, which is far quicker to search than text.
CREATE MACRO tag(digits) AS coalesce(try_cast('0x' || digits[20:26] AS INTEGER), 0);

CREATE TABLE token_versions (
    token VARCHAR, name VARCHAR, symbol VARCHAR, decimals INTEGER,
    crawl_date DATE NOT NULL, valid_from DATE NOT NULL, valid_until DATE
);
CREATE MACRO tokens_on(as_of) AS TABLE FROM versions_on(token_versions, as_of);
CREATE VIEW tokens AS FROM tokens_on(DATE 'infinity');

CREATE TABLE token_transfer_versions (
    hash VARCHAR USING COMPRESSION uncompressed,
    block_number BIGINT, block_time TIMESTAMP, log_index INTEGER, token VARCHAR, standard VARCHAR,
    from_address VARCHAR, to_address VARCHAR, amount VARCHAR, token_id VARCHAR, whole_units VARCHAR,
    amount_exact BOOLEAN, occurrence INTEGER,
    crawl_date DATE NOT NULL, valid_from DATE NOT NULL, valid_until DATE,
    hash_tag INTEGER, from_address_tag INTEGER, to_address_tag INTEGER
);
-- An amount that an export scaled gets its base units as soon as any source tells the token's decimals.
CREATE MACRO base_units(whole_units, decimals) AS
CASE WHEN decimals BETWEEN 0 AND 77 THEN regexp_replace(
    split_part(whole_units, '.', 1) || rpad(split_part(whole_units, '.', 2), decimals, '0'), '^0+(.)', '\1'
) END;
CREATE MACRO token_transfers_on(as_of) AS TABLE
SELECT transfer.* REPLACE (
    coalesce(amount, base_units(whole_units, decimals)) AS amount,
    CASE WHEN base_units(whole_units, decimals) IS NULL THEN whole_units END AS whole_units
)
FROM versions_on(token_transfer_versions, as_of) AS transfer
LEFT JOIN tokens_on(as_of) USING (token);
CREATE VIEW token_transfers AS FROM token_transfers_on(DATE 'infinity');

CREATE TABLE internal_transfer_versions (
    hash VARCHAR USING COMPRESSION uncompressed,
    block_number BIGINT, block_time TIMESTAMP, from_address VARCHAR, to_address VARCHAR,
    value_wei DECIMAL(38, 0), value_exact BOOLEAN, failed BOOLEAN, occurrence INTEGER,
    crawl_date DATE NOT NULL, valid_from DATE NOT NULL, valid_until DATE,
    hash_tag INTEGER, from_address_tag INTEGER, to_address_tag INTEGER
);
CREATE MACRO internal_transfers_on(as_of) AS TABLE FROM versions_on(internal_transfer_versions, as_of);
CREATE VIEW internal_transfers AS FROM internal_transfers_on(DATE 'infinity');

CREATE TABLE approval_versions (
    hash VARCHAR USING COMPRESSION uncompressed,
    block_number BIGINT, block_time TIMESTAMP, log_index INTEGER, token VARCHAR, kind VARCHAR,
    owner VARCHAR, spender VARCHAR, amount VARCHAR, token_id VARCHAR, expires TIMESTAMP, occurrence INTEGER,
    crawl_date DATE NOT NULL, valid_from DATE NOT NULL, valid_until DATE,
    hash_tag INTEGER, owner_tag INTEGER, spender_tag INTEGER
);
CREATE MACRO approvals_on(as_of) AS TABLE FROM versions_on(approval_versions, as_of);
CREATE VIEW approvals AS FROM approvals_on(DATE 'infinity');

CREATE TABLE call_versions (
    hash VARCHAR USING COMPRESSION uncompressed,
    block_number BIGINT, block_time TIMESTAMP, from_address VARCHAR, to_address VARCHAR, nonce BIGINT,
    value_wei DECIMAL(38, 0), failed BOOLEAN, gas_used BIGINT, selector VARCHAR, method VARCHAR,
    input_bytes INTEGER,
    crawl_date DATE NOT NULL, valid_from DATE NOT NULL, valid_until DATE,
    hash_tag INTEGER, from_address_tag INTEGER, to_address_tag INTEGER
);
CREATE MACRO calls_on(as_of) AS TABLE FROM versions_on(call_versions, as_of);
CREATE VIEW calls AS FROM calls_on(DATE 'infinity');

CREATE TABLE call_action_versions (
    hash VARCHAR USING COMPRESSION uncompressed,
    block_number BIGINT, block_time TIMESTAMP, position INTEGER, caller VARCHAR, contract VARCHAR,
    action VARCHAR, nested BOOLEAN, token VARCHAR, owner VARCHAR, receiver VARCHAR, amount VARCHAR,
    token_id VARCHAR, failed BOOLEAN, input_bytes INTEGER,
    crawl_date DATE NOT NULL, valid_from DATE NOT NULL, valid_until DATE,
    hash_tag INTEGER, caller_tag INTEGER, contract_tag INTEGER, owner_tag INTEGER, receiver_tag INTEGER
);
CREATE MACRO call_actions_on(as_of) AS TABLE FROM versions_on(call_action_versions, as_of);
CREATE VIEW call_actions AS FROM call_actions_on(DATE 'infinity');

CREATE TABLE creation_versions (
    hash VARCHAR USING COMPRESSION uncompressed,
    block_number BIGINT, block_time TIMESTAMP, address VARCHAR, creator VARCHAR,
    crawl_date DATE NOT NULL, valid_from DATE NOT NULL, valid_until DATE,
    hash_tag INTEGER, address_tag INTEGER, creator_tag INTEGER
);
CREATE MACRO creations_on(as_of) AS TABLE FROM versions_on(creation_versions, as_of);
CREATE VIEW creations AS FROM creations_on(DATE 'infinity');

CREATE TABLE delegation_versions (
    hash VARCHAR USING COMPRESSION uncompressed,
    block_number BIGINT, block_time TIMESTAMP, position INTEGER, sender VARCHAR, signer VARCHAR,
    delegate VARCHAR, chain_id BIGINT, nonce BIGINT,
    crawl_date DATE NOT NULL, valid_from DATE NOT NULL, valid_until DATE,
    hash_tag INTEGER, sender_tag INTEGER, signer_tag INTEGER, delegate_tag INTEGER
);
CREATE MACRO delegations_on(as_of) AS TABLE FROM versions_on(delegation_versions, as_of);
CREATE VIEW delegations AS FROM delegations_on(DATE 'infinity');

CREATE TABLE fact_coverage_facts (
    kind VARCHAR NOT NULL, address VARCHAR NOT NULL, since TIMESTAMP, until TIMESTAMP, until_block BIGINT,
    complete BOOLEAN NOT NULL, source VARCHAR NOT NULL, crawl_date DATE NOT NULL, batch VARCHAR NOT NULL
);

-- One row per kind and account whose own rows of that kind are held. They are whole if the source that reaches
-- furthest says so, and the sources' spans leave no gap between them.
CREATE MACRO spans_on(statements, as_of) AS TABLE
WITH spans AS (
    SELECT *, since > max(until) OVER earlier AS follows_a_gap
    FROM query_table(statements)
    WHERE crawl_date <= as_of AND address <> '0x0000000000000000000000000000000000000000'
    WINDOW earlier AS (
        PARTITION BY kind, address ORDER BY since NULLS FIRST ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
)
SELECT
    kind,
    address,
    first(source ORDER BY until DESC NULLS LAST, complete DESC, source) AS source,
    min(crawl_date) AS crawl_date,
    CASE WHEN NOT bool_or(since IS NULL AND until IS NOT NULL) THEN min(since) END AS since,
    max(until) AS until,
    first(complete ORDER BY until DESC NULLS LAST, complete DESC) AND bool_or(follows_a_gap) IS NOT TRUE AS complete
FROM spans
GROUP BY kind, address;

CREATE MACRO fact_coverage_on(as_of) AS TABLE FROM spans_on(fact_coverage_facts, as_of);
CREATE VIEW fact_coverage AS FROM fact_coverage_on(DATE 'infinity');

CREATE VIEW transaction_spans AS SELECT 'transactions' AS kind, * FROM coverage_facts;
CREATE OR REPLACE MACRO coverage_on(as_of) AS TABLE SELECT * EXCLUDE (kind) FROM spans_on(transaction_spans, as_of);

-- A sanctions list gives the name 'Sanctioned'. Another list's name is shown first, and never hides the sanction.
CREATE OR REPLACE MACRO known_accounts_on(as_of) AS TABLE
SELECT
    address,
    first(name ORDER BY name = 'Sanctioned', crawl_date DESC, source) AS name,
    coalesce(bool_or(service), false) AND NOT bool_or(name = 'Sanctioned') AS service,
    bool_or(name = 'Sanctioned') AS sanctioned
FROM (
    FROM names_facts
    WHERE crawl_date <= as_of
    QUALIFY row_number() OVER (
        PARTITION BY address, source, name IS NOT DISTINCT FROM 'Sanctioned' ORDER BY crawl_date DESC, name, service
    ) = 1 AND (max(crawl_date) FILTER (name IS NULL) OVER (PARTITION BY address, source) > crawl_date) IS NOT TRUE
)
WHERE name IS NOT NULL
GROUP BY address;

CREATE OR REPLACE VIEW known_accounts AS FROM known_accounts_on(DATE 'infinity');

CREATE TABLE rewritten (
    hash VARCHAR USING COMPRESSION uncompressed,
    block_number BIGINT, block_time TIMESTAMP NOT NULL, from_address VARCHAR NOT NULL, to_address VARCHAR,
    created_address VARCHAR, value_wei DECIMAL(38, 0) NOT NULL, value_exact BOOLEAN NOT NULL, fee_wei DECIMAL(38, 0),
    kind VARCHAR, failed BOOLEAN, occurrence INTEGER,
    crawl_date DATE NOT NULL, valid_from DATE NOT NULL, valid_until DATE,
    hash_tag INTEGER, from_address_tag INTEGER, to_address_tag INTEGER, created_address_tag INTEGER
);

-- Release 0.1.0 could load one hash with two senders, and then failed every night. The first to come stays.
INSERT INTO rewritten
SELECT *, tag(hash), tag(from_address), tag(to_address), tag(created_address)
FROM transaction_versions
WHERE rowid NOT IN (
    SELECT rowid
    FROM transaction_versions
    WHERE hash IS NOT NULL
        AND hash(hash) IN (SELECT hash(hash) FROM transactions WHERE hash IS NOT NULL GROUP BY ALL HAVING count(*) > 1)
    QUALIFY from_address <> first_value(from_address) OVER (PARTITION BY hash ORDER BY valid_from, rowid)
);
DROP TABLE transaction_versions;
ALTER TABLE rewritten RENAME TO transaction_versions;
CREATE OR REPLACE MACRO transactions_on(as_of) AS TABLE FROM versions_on(transaction_versions, as_of);
