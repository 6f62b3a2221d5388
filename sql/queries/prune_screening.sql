DELETE FROM screened_block_counts WHERE crawl_date < $day - 365;
DELETE FROM screened_steps WHERE crawl_date < $day - 365;
DELETE FROM lookalike_payments WHERE crawl_date < $day - 365;
DELETE FROM watched_approvals WHERE crawl_date < $day - 365;

-- A plant is kept while a payment to it would count as a loss, and then only with such a payment.
DELETE FROM planted_lookalikes WHERE crawl_date < $day - 31 AND pair NOT IN (SELECT pair FROM lookalike_payments)
