ALTER TABLE scores ADD exposure STRUCT(
    category VARCHAR, direction VARCHAR, hops BIGINT, usd BIGINT, share DOUBLE, last DATE, path VARCHAR[]
)[];
