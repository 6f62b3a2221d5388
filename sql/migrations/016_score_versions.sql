-- Each kind of phishing with the version of its detector, as `detector_versions` has them.
ALTER TABLE scores ADD detectors VARCHAR;
