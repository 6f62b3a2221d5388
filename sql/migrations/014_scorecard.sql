-- Known cases that only measure the detectors. They give no standing, so they stay finds.
CREATE TABLE case_labels_facts (
    address VARCHAR NOT NULL, kind VARCHAR NOT NULL,
    source VARCHAR NOT NULL, crawl_date DATE NOT NULL, batch VARCHAR NOT NULL
);

-- What each sign made of each address, shadows included. It is `unaided` if it holds without the address's own label.
CREATE TABLE detector_flags (
    crawl_date DATE NOT NULL, kind VARCHAR NOT NULL, sign VARCHAR NOT NULL, address VARCHAR NOT NULL,
    flagged BOOLEAN NOT NULL, unaided BOOLEAN NOT NULL
);

-- `version` changes with the code, the model, its threshold and the team's settings.
CREATE TABLE detector_versions (crawl_date DATE NOT NULL, kind VARCHAR NOT NULL, version VARCHAR NOT NULL);

-- The flags that a new version gained and lost. With `new_facts`, the address's history has grown too.
CREATE TABLE detector_changes (
    crawl_date DATE NOT NULL, kind VARCHAR NOT NULL, sign VARCHAR NOT NULL, address VARCHAR NOT NULL,
    change VARCHAR NOT NULL, label VARCHAR, new_facts BOOLEAN NOT NULL,
    old_version VARCHAR NOT NULL, version VARCHAR NOT NULL
);

-- A row without a `sign` is the whole kind's. `_low` and `_high` bound a 95% interval.
CREATE TABLE detector_scorecard (
    crawl_date DATE NOT NULL, kind VARCHAR NOT NULL, sign VARCHAR, version VARCHAR, mode VARCHAR NOT NULL,
    flagged BIGINT NOT NULL, phishing BIGINT NOT NULL, normal BIGINT NOT NULL,
    precision DOUBLE, precision_low DOUBLE, precision_high DOUBLE,
    labels BIGINT NOT NULL, found BIGINT NOT NULL, recall DOUBLE, recall_low DOUBLE, recall_high DOUBLE,
    gained BIGINT NOT NULL, lost BIGINT NOT NULL, remark VARCHAR
);

CREATE TABLE detector_false_alarms (
    crawl_date DATE NOT NULL, kind VARCHAR NOT NULL, sign VARCHAR, population VARCHAR NOT NULL,
    accounts BIGINT NOT NULL, flagged BIGINT NOT NULL, rate DOUBLE, rate_low DOUBLE, rate_high DOUBLE
);
