ALTER TABLE identity ADD COLUMN last_delta BIGINT NOT NULL DEFAULT 0;

-- See CitingPage in internal/citations/catalog.
CREATE TABLE citing_pages (
    wiki        TEXT    NOT NULL,
    page_id     BIGINT  NOT NULL,
    title       TEXT    NOT NULL,
    public      BOOLEAN NOT NULL,
    since       BIGINT  NOT NULL,
    revision    BIGINT  NOT NULL,
    revised_at  BIGINT  NOT NULL,
    gone        BOOLEAN NOT NULL,
    turn        BIGINT  NOT NULL,
    turned_at   BIGINT  NOT NULL,
    version     BIGINT  NOT NULL,
    identifiers BYTEA   NOT NULL,
    unindexed   BOOLEAN NOT NULL,
    PRIMARY KEY (wiki, page_id)
);
CREATE INDEX citing_pages_to_index ON citing_pages (page_id) WHERE unindexed;
CREATE INDEX citing_pages_by_revision ON citing_pages (revision);
CREATE INDEX citing_pages_by_title ON citing_pages (title);

-- The private wikis, which currently reject all anonymous reads. A row overrides the stored visibility of their pages.
CREATE TABLE closed_wikis (
    wiki TEXT PRIMARY KEY
);

-- The current citations. delta is the number of the delta that added the citation, or zero if the page already
-- contained it when tracking started.
CREATE TABLE citations (
    id      TEXT   NOT NULL,
    type    TEXT   NOT NULL,
    wiki    TEXT   NOT NULL,
    page_id BIGINT NOT NULL,
    delta   BIGINT NOT NULL,
    PRIMARY KEY (id, type, wiki, page_id)
);
CREATE INDEX citations_by_page ON citations (page_id);

-- See cite.Delta. At check_at, if it is not zero, the wiki is queried to check that the editor's name is still visible.
CREATE TABLE deltas (
    number   BIGINT PRIMARY KEY,
    uuid     TEXT   NOT NULL,
    action   TEXT   NOT NULL,
    type     TEXT   NOT NULL,
    id       TEXT   NOT NULL,
    written  TEXT   NOT NULL,
    wiki     TEXT   NOT NULL,
    page_id  BIGINT NOT NULL,
    cause    TEXT   NOT NULL,
    revision BIGINT NOT NULL,
    made_at  BIGINT NOT NULL,
    editor   TEXT   NOT NULL,
    log_id   BIGINT NOT NULL,
    check_at BIGINT NOT NULL
);
CREATE INDEX deltas_by_page ON deltas (page_id, number);
CREATE INDEX deltas_by_identifier ON deltas (id, number);
CREATE INDEX deltas_by_revision ON deltas (revision);
CREATE INDEX deltas_by_time ON deltas (made_at);
CREATE INDEX deltas_by_log ON deltas (log_id) WHERE log_id > 0;
CREATE INDEX deltas_to_check ON deltas (check_at) WHERE check_at > 0;

-- For each title, the earliest edit whose event was deferred. Tracking of a new page starts before that edit.
-- See DeferredEdit in internal/citations/catalog.
CREATE TABLE awaited_edits (
    wiki     TEXT   NOT NULL,
    title    TEXT   NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (wiki, title)
);

-- See cite.Work. due_at is zero while no page cites the DOI.
CREATE TABLE works (
    doi       TEXT PRIMARY KEY,
    due_at    BIGINT  NOT NULL,
    retracted BOOLEAN NOT NULL DEFAULT FALSE,
    work      BYTEA
);
CREATE INDEX works_due ON works (due_at) WHERE due_at > 0;
CREATE INDEX works_retracted ON works (doi) WHERE retracted;
