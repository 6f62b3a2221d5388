CREATE TEMPORARY TABLE old AS
SELECT crawl_date
FROM (
    SELECT crawl_date FROM account_features UNION SELECT crawl_date FROM scores
    ORDER BY crawl_date DESC OFFSET $keep_dates
)
WHERE crawl_date <> $spare;

DELETE FROM account_features WHERE crawl_date IN (FROM old);
DELETE FROM scores WHERE crawl_date IN (FROM old);
DELETE FROM direct_findings WHERE crawl_date IN (FROM old);
DELETE FROM linked_findings WHERE crawl_date IN (FROM old);
DELETE FROM detector_flags WHERE crawl_date IN (FROM old);
DELETE FROM campaigns WHERE crawl_date IN (FROM old);
DELETE FROM campaign_links WHERE crawl_date IN (FROM old);
DELETE FROM feature_drift WHERE crawl_date IN (FROM old);
DELETE FROM alert_nights WHERE crawl_date IN (FROM old);
DELETE FROM takings WHERE crawl_date IN (FROM old);
DELETE FROM watch_hits WHERE crawl_date IN (FROM old);
DELETE FROM sightings_facts WHERE crawl_date IN (FROM old);

-- An account's first alert stays, as it says since when the account has been flagged.
DELETE FROM flagged_accounts
WHERE crawl_date IN (FROM old)
    AND (address, crawl_date) NOT IN (SELECT (address, min(crawl_date)) FROM flagged_accounts GROUP BY address)
