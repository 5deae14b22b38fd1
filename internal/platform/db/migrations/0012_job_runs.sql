-- The log of recent job runs. runs is a JSON array of journal.JobRun, compressed with Snappy.
-- total_count is the number of runs in this row and all earlier rows.
CREATE TABLE job_runs (
    total_count BIGINT PRIMARY KEY,
    stored_at   BIGINT NOT NULL,
    runs        BYTEA  NOT NULL
);
