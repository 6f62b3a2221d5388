-- What screening whole blocks leaves behind: evidence, not the chain. `crawl_date` is when a row was first found.

CREATE TABLE screened_block_counts (
    crawl_date DATE NOT NULL,
    block_number BIGINT NOT NULL,
    transactions INTEGER NOT NULL
);

-- A row for each accused address and piece of evidence. That of poisoning follows from the next two tables.
CREATE TABLE screened_steps (
    crawl_date DATE NOT NULL,
    kind VARCHAR NOT NULL,
    address VARCHAR NOT NULL,
    role VARCHAR,
    score DOUBLE NOT NULL,
    urgent BOOLEAN,
    hash VARCHAR,
    block_time TIMESTAMP,
    shows VARCHAR,
    victim VARCHAR,
    counterparty VARCHAR,
    asset VARCHAR,
    amount VARCHAR
);

CREATE TABLE planted_lookalikes (
    crawl_date DATE NOT NULL,
    hash VARCHAR,
    block_time TIMESTAMP NOT NULL,
    victim VARCHAR NOT NULL,
    lookalike VARCHAR NOT NULL,
    imitated VARCHAR NOT NULL,
    bait VARCHAR NOT NULL,
    asset VARCHAR,
    imitated_asset VARCHAR,
    proven BOOLEAN NOT NULL, -- the imitated payment cannot have been forged
    first_digits TINYINT NOT NULL, -- how many match
    last_digits TINYINT NOT NULL,
    pair BIGINT NOT NULL -- stands for the victim and the look-alike together
);

-- What victims paid to the look-alikes in their histories. A payment after the plant is a loss.
CREATE TABLE lookalike_payments (
    crawl_date DATE NOT NULL,
    hash VARCHAR,
    block_time TIMESTAMP NOT NULL,
    victim VARCHAR NOT NULL,
    lookalike VARCHAR NOT NULL,
    asset VARCHAR,
    amount VARCHAR,
    pair BIGINT NOT NULL
);

-- Every approval by a watched account, since its spender may be flagged only later.
CREATE TABLE watched_approvals (
    crawl_date DATE NOT NULL,
    hash VARCHAR,
    block_time TIMESTAMP,
    owner VARCHAR NOT NULL,
    token VARCHAR,
    spender VARCHAR NOT NULL,
    amount VARCHAR NOT NULL
);
