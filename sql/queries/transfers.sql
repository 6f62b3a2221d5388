-- Every movement of value: the coin, directly or inside a call, and tokens. `amount` is in base units. `size` is a
-- multiple of roughly 100 US dollars, and null for all but the major tokens, whose events no stranger can forge.
-- A `plain` transfer is a payment to its receiver, and not a call of it or a pull by someone else.
SELECT
    hash, block_time, from_address AS payer, coalesce(to_address, created_address) AS payee, NULL::VARCHAR AS asset,
    NULL::VARCHAR AS token_id, value_wei::DOUBLE AS amount, amount / $coin_size AS size,
    coalesce(kind, 'transfer') = 'transfer' AS plain, 0 AS step
FROM transactions_on($day)
WHERE value_wei > 0 AND failed IS NOT TRUE
UNION ALL
SELECT hash, block_time, from_address, to_address, NULL, NULL, value_wei::DOUBLE AS amount, amount / $coin_size, true, 1
FROM internal_transfers_on($day)
WHERE value_wei > 0 AND failed IS NOT TRUE
UNION ALL
SELECT
    moved.hash, moved.block_time, moved.from_address, moved.to_address, token, token_id, amount::DOUBLE,
    amount::DOUBLE / $token_sizes[list_position($tokens, token)], sent.hash IS NOT NULL, 1 + coalesce(log_index, 0)
FROM token_transfers_on($day) AS moved
LEFT JOIN (SELECT hash, from_address FROM calls_on($day) WHERE selector = '0xa9059cbb') AS sent USING (hash, from_address)
WHERE amount <> '0'
