-- Every finding that stands on a crawl date: one row for each address and kind of phishing.
CREATE TABLE findings (
    crawl_date DATE NOT NULL,
    address VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    score DOUBLE NOT NULL,
    victims VARCHAR[],
    transactions VARCHAR[],
    reasons VARCHAR NOT NULL,
    role VARCHAR,
    urgent BOOLEAN,
    evidence STRUCT(
        hash VARCHAR, block_time TIMESTAMP, shows VARCHAR, victim VARCHAR, counterparty VARCHAR, asset VARCHAR,
        amount VARCHAR, role VARCHAR, score DOUBLE, urgent BOOLEAN
    )[]
);

ALTER TABLE scores ADD COLUMN kinds VARCHAR[];
ALTER TABLE scores ADD COLUMN decision VARCHAR;
ALTER TABLE scores ADD COLUMN decision_reason VARCHAR;
