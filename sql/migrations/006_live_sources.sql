-- An account has a checkpoint for each kind of row that the explorer lists.
ALTER TABLE checkpoints_facts ADD COLUMN kind VARCHAR DEFAULT 'transactions';
-- The newest rows of a watched account that is too large to hold are read up to here, past a gap.
ALTER TABLE checkpoints_facts ADD COLUMN newest_block BIGINT;
-- The block of the newest row, and of each that the next reading will meet again.
-- Null in release 0.1.0, which kept no call data.
ALTER TABLE checkpoints_facts ADD COLUMN recent_blocks BIGINT[];
-- An explorer's index may lag. This is the last block of a reading that no later one has confirmed yet.
ALTER TABLE checkpoints_facts ADD COLUMN unconfirmed_block BIGINT;

CREATE VIEW all_checkpoints AS
SELECT * EXCLUDE (source, batch)
FROM checkpoints_facts
QUALIFY row_number() OVER (PARTITION BY address, kind ORDER BY checked_at DESC, until_block DESC) = 1;

CREATE OR REPLACE VIEW checkpoints AS
SELECT address, until_block, transactions, last_active, state, problem, checked_at, crawl_date
FROM all_checkpoints
WHERE kind = 'transactions';

-- Token, NFT and internal transfers.
ALTER TABLE crawls_facts ADD COLUMN transfers_fetched BIGINT DEFAULT 0;

CREATE OR REPLACE VIEW crawls AS SELECT * EXCLUDE (source, batch) FROM crawls_facts;

-- Rows from the explorer that contradict what the store holds, and so were not stored.
CREATE TABLE set_aside_facts (
    hash VARCHAR,
    problem VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

CREATE VIEW set_aside AS SELECT * EXCLUDE (source, batch) FROM set_aside_facts;

-- Every block from here on is to be scanned, whichever of them come first.
CREATE TABLE scan_start_facts (
    first_block BIGINT NOT NULL,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

-- `method` is receipts, logs or calls. Release 0.1.0, whose scans served discovery alone, left both null.
ALTER TABLE scans_facts ADD COLUMN method VARCHAR;
ALTER TABLE scans_facts ADD COLUMN transactions BIGINT;

CREATE VIEW scans AS SELECT * EXCLUDE (source, batch) FROM scans_facts;

-- One row per run of the block scan. It caught up with the chain if `problems` is null.
CREATE TABLE scan_runs_facts (
    finished_at TIMESTAMP NOT NULL,
    finalized_block BIGINT,
    finalized_time TIMESTAMP,
    explorer_calls BIGINT NOT NULL,
    node_calls BIGINT NOT NULL,
    blocks_scanned BIGINT NOT NULL,
    blocks_left BIGINT NOT NULL,
    transactions_scanned BIGINT NOT NULL,
    candidates_found BIGINT NOT NULL,
    problems VARCHAR,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

CREATE VIEW scan_runs AS SELECT * EXCLUDE (source, batch) FROM scan_runs_facts;

-- The newest block in which a scan saw a followed account, and the kind of row that the explorer will have of it.
CREATE TABLE sightings_facts (
    address VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    block_number BIGINT NOT NULL,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);

-- Whether a detector named the account, as against its having been paid by many.
ALTER TABLE candidates_facts ADD COLUMN suspect BOOLEAN DEFAULT false;

CREATE OR REPLACE VIEW candidates AS SELECT * EXCLUDE (source, batch) FROM candidates_facts;

-- One row per attempt to read a followed list. The counts are null if it failed.
CREATE TABLE list_reads_facts (
    name VARCHAR NOT NULL,
    read_at TIMESTAMP NOT NULL,
    entries BIGINT,
    changed BIGINT,
    dropped BIGINT,
    skipped BIGINT,
    accepted BOOLEAN NOT NULL, -- the user allowed whatever it had changed
    problem VARCHAR,
    source VARCHAR NOT NULL,
    crawl_date DATE NOT NULL,
    batch VARCHAR NOT NULL
);
