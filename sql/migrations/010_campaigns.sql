CREATE TABLE campaigns (
    crawl_date DATE NOT NULL,
    campaign VARCHAR NOT NULL,
    address VARCHAR NOT NULL,
    link VARCHAR NOT NULL
);

-- `peer` is the listed, confirmed or flagged account at which the link starts.
CREATE TABLE campaign_links (
    crawl_date DATE NOT NULL,
    campaign VARCHAR NOT NULL,
    address VARCHAR NOT NULL,
    peer VARCHAR NOT NULL,
    link VARCHAR NOT NULL,
    via VARCHAR,
    worth DOUBLE,
    transactions VARCHAR[]
);

-- A night's links, less those of accounts that an analyst has dismissed since.
CREATE MACRO campaign_links_on(night) AS TABLE
WITH dismissed AS (SELECT address FROM analyst_labels WHERE label = 'normal')
FROM campaign_links
WHERE crawl_date = night
    AND address NOT IN (FROM dismissed) AND peer NOT IN (FROM dismissed) AND coalesce(via, '') NOT IN (FROM dismissed);

CREATE MACRO campaigns_on(night) AS TABLE
SELECT campaign, address, link
FROM campaigns
WHERE crawl_date = night AND address IN (SELECT unnest([address, peer]) FROM campaign_links_on(night));

-- A night without any finding shows only in `alert_nights`.
CREATE MACRO newest_night() AS
greatest((SELECT max(crawl_date) FROM findings), (SELECT max(crawl_date) FROM alert_nights));
