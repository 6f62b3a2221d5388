-- What became of each model. Precision, recall and F1 are at its `threshold`; in rows without one they are at 0.5.
ALTER TABLE model_comparison ADD COLUMN threshold DOUBLE;
ALTER TABLE model_comparison ADD COLUMN verdict VARCHAR;
ALTER TABLE model_comparison ADD COLUMN why VARCHAR;

-- The normal accounts that an audit left out of training, and how many of them were judged.
ALTER TABLE audits ADD COLUMN population VARCHAR;
ALTER TABLE audits ADD COLUMN accounts BIGINT;
