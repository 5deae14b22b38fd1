ALTER TABLE identity ADD COLUMN last_event BIGINT NOT NULL DEFAULT 0;

ALTER TABLE mirrors ADD COLUMN last_revision BIGINT NOT NULL DEFAULT 0;
ALTER TABLE mirrors ADD COLUMN background BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE mirrors ADD COLUMN reconcile_asked_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE mirrors ADD COLUMN reconciled_at BIGINT NOT NULL DEFAULT 0;
UPDATE mirrors SET reconciled_at = updated_at WHERE state = 'current';
CREATE INDEX mirrors_by_page_id ON mirrors (page_id);
CREATE INDEX mirrors_by_reconcile ON mirrors (reconciled_at) WHERE reconciled_at > 0;

-- The journal has a row for each batch of a rule's events. done has a bit for each event.
CREATE TABLE batches (
    id          BIGINT PRIMARY KEY,
    rule        TEXT   NOT NULL,
    received_at BIGINT NOT NULL,
    remaining   BIGINT NOT NULL,
    bytes       BIGINT NOT NULL,
    done        BYTEA  NOT NULL
);
CREATE INDEX batches_by_rule ON batches (rule, id);

-- The events are in a separate table, so that updating a batch's progress does not rewrite them.
CREATE TABLE batch_events (
    id     BIGINT PRIMARY KEY,
    events BYTEA  NOT NULL
);

-- See event.Deferred.
CREATE TABLE held_events (
    id          BIGINT PRIMARY KEY,
    rule        TEXT    NOT NULL,
    parked      BOOLEAN NOT NULL,
    due_at      BIGINT  NOT NULL,
    attempts    BIGINT  NOT NULL,
    refused_at  BIGINT  NOT NULL,
    error       TEXT    NOT NULL,
    event_id    TEXT    NOT NULL,
    topic       TEXT    NOT NULL,
    received_at BIGINT  NOT NULL,
    data        BYTEA   NOT NULL
);
CREATE INDEX held_events_by_rule ON held_events (rule, parked, due_at, received_at);

-- See journal.RuleState. backlog and backlog_bytes are totals over the rule's batches.
CREATE TABLE rules (
    name          TEXT PRIMARY KEY,
    paused        BOOLEAN NOT NULL DEFAULT FALSE,
    waiting_for   TEXT    NOT NULL DEFAULT '',
    waiting_since BIGINT  NOT NULL DEFAULT 0,
    waiting_until BIGINT  NOT NULL DEFAULT 0,
    worked_at     BIGINT  NOT NULL DEFAULT 0,
    backlog       BIGINT  NOT NULL DEFAULT 0,
    backlog_bytes BIGINT  NOT NULL DEFAULT 0,
    done          BIGINT  NOT NULL DEFAULT 0,
    failures      BIGINT  NOT NULL DEFAULT 0,
    rate          DOUBLE PRECISION NOT NULL DEFAULT 0,
    rate_at       BIGINT  NOT NULL DEFAULT 0
);

-- See journal.SourceState.
CREATE TABLE sources (
    name      TEXT PRIMARY KEY,
    position  TEXT   NOT NULL DEFAULT '',
    received  BIGINT NOT NULL DEFAULT 0,
    dropped   BIGINT NOT NULL DEFAULT 0,
    invalid   BIGINT NOT NULL DEFAULT 0,
    unmatched BIGINT NOT NULL DEFAULT 0,
    heard_at  BIGINT NOT NULL DEFAULT 0,
    problem   TEXT   NOT NULL DEFAULT '',
    last_invalid TEXT NOT NULL DEFAULT ''
);
