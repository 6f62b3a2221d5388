-- Each quantity of either paper stands once. The two views give each paper's set under its own names.
CREATE TABLE account_features (
    crawl_date DATE NOT NULL,
    address VARCHAR NOT NULL,
    in_degree BIGINT NOT NULL,
    out_degree BIGINT NOT NULL,
    in_value DOUBLE NOT NULL,
    out_value DOUBLE NOT NULL,
    in_mean_value DOUBLE NOT NULL,
    out_mean_value DOUBLE NOT NULL,
    in_min_value DOUBLE NOT NULL,
    out_min_value DOUBLE NOT NULL,
    in_max_value DOUBLE NOT NULL,
    out_max_value DOUBLE NOT NULL,
    in_mean_gap DOUBLE NOT NULL,
    out_mean_gap DOUBLE NOT NULL,
    lifetime DOUBLE NOT NULL,
    balance DOUBLE NOT NULL,
    mean_gap DOUBLE NOT NULL,
    total_fee DOUBLE,
    mean_fee DOUBLE,
    receivers BIGINT NOT NULL,
    senders BIGINT NOT NULL
);

CREATE VIEW atgraph_features AS
SELECT
    crawl_date, address, in_degree, out_degree, in_value, out_value, in_mean_value, out_mean_value,
    in_min_value, out_min_value, in_max_value, out_max_value, lifetime, balance, mean_gap
FROM account_features;

CREATE VIEW t2a2vec_features AS
SELECT
    crawl_date, address,
    out_degree AS "NTS", out_max_value AS "max_VS", out_min_value AS "min_VS", out_value AS "TVS",
    out_mean_value AS "AVS", out_mean_gap AS "avg_TIS",
    in_degree AS "NTR", in_max_value AS "max_VR", in_min_value AS "min_VR", in_value AS "TVR",
    in_mean_value AS "AVR", in_mean_gap AS "avg_TIR",
    total_fee AS "TETF", mean_fee AS "AETF", lifetime AS "TDFL", balance AS "TEB",
    receivers AS "UAS", senders AS "UAR"
FROM account_features;

CREATE TABLE model_comparison (
    crawl_date DATE NOT NULL,
    model VARCHAR NOT NULL,
    version VARCHAR NOT NULL,
    accuracy DOUBLE,
    precision DOUBLE,
    recall DOUBLE,
    f1 DOUBLE,
    auroc DOUBLE,
    auprc DOUBLE,
    held_out_accounts BIGINT NOT NULL
);

CREATE TABLE audits (
    crawl_date DATE NOT NULL,
    audit VARCHAR NOT NULL,
    model VARCHAR,
    passed BOOLEAN NOT NULL,
    value DOUBLE NOT NULL,
    "limit" DOUBLE NOT NULL,
    finding VARCHAR NOT NULL
);

CREATE TABLE champions (
    crawl_date DATE NOT NULL,
    version VARCHAR NOT NULL
);

CREATE TABLE scores (
    crawl_date DATE NOT NULL,
    address VARCHAR NOT NULL,
    score DOUBLE,
    verdict VARCHAR NOT NULL,
    transactions BIGINT NOT NULL,
    history_until TIMESTAMP,
    complete BOOLEAN NOT NULL,
    known_label VARCHAR,
    model VARCHAR NOT NULL,
    reasons VARCHAR NOT NULL
);
