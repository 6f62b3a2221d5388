-- Changes with everything that the desk keeps in memory, except the analysts' labels, which it follows as they land.
SELECT
    (SELECT sum(hash(batch, part)) FROM loaded_facts WHERE batch NOT IN (SELECT batch FROM reviews_facts))::VARCHAR AS facts,
    (SELECT sum(hash(alert_nights)) FROM alert_nights)::VARCHAR AS nights,
    (SELECT sum(hash(crawl_date, address, score, stake, campaign, listing)) FROM flagged_accounts)::VARCHAR AS alerts,
    (SELECT sum(hash(watch_hits)) FROM watch_hits)::VARCHAR AS hits
