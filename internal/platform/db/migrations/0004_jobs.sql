-- lane is the name of a journal.Partition. A rule that schedules its topics fairly has one partition per topic.
ALTER TABLE batches ADD COLUMN lane TEXT NOT NULL DEFAULT '';
DROP INDEX batches_by_rule;
CREATE INDEX batches_by_rule ON batches (rule, id, lane);
CREATE INDEX batches_by_lane ON batches (rule, lane, id);

-- The counts of a task's outcomes other than done and failed, such as duplicates.
CREATE TABLE outcomes (
    rule    TEXT   NOT NULL,
    outcome TEXT   NOT NULL,
    total   BIGINT NOT NULL,
    PRIMARY KEY (rule, outcome)
);

-- The log of each rule's deduplication records (see package dedupe). ends_at is the byte offset in the log at which
-- a row's data ends, and marks_end is the offset of the log's end.
ALTER TABLE rules ADD COLUMN marks_end BIGINT NOT NULL DEFAULT 0;
CREATE TABLE marks (
    rule       TEXT   NOT NULL,
    ends_at    BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    data       BYTEA  NOT NULL,
    PRIMARY KEY (rule, ends_at)
);

-- The jobs that must not run twice. A row is inserted just before the job is sent. It is deleted when the job is known
-- not to have run, or a day after the job is done.
CREATE TABLE started_jobs (
    rule       TEXT NOT NULL,
    job        TEXT NOT NULL,
    event_id   TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (rule, job)
);
