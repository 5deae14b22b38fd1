-- Every statement here and in the queries runs on both SQLite and PostgreSQL.
-- Times are Unix milliseconds.

CREATE TABLE identity (
    id          TEXT   NOT NULL,
    last_ticket BIGINT NOT NULL
);

CREATE TABLE processes (
    id         TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

CREATE TABLE leases (
    name    TEXT   NOT NULL,
    ticket  BIGINT NOT NULL,
    process TEXT   NOT NULL,
    PRIMARY KEY (name, ticket)
);

CREATE TABLE claims (
    workflow TEXT NOT NULL,
    process  TEXT NOT NULL,
    PRIMARY KEY (workflow, process)
);

CREATE TABLE limits (
    name       TEXT PRIMARY KEY,
    not_before BIGINT NOT NULL
);

-- See Mirror in internal/mirror/catalog.
CREATE TABLE mirrors (
    wiki           TEXT    NOT NULL,
    page_id        BIGINT  NOT NULL,
    name           TEXT    NOT NULL UNIQUE,
    former_name    TEXT    NOT NULL DEFAULT '',
    title          TEXT    NOT NULL,
    search         TEXT    NOT NULL,
    api            TEXT    NOT NULL DEFAULT '',
    license        TEXT    NOT NULL DEFAULT '',
    state          TEXT    NOT NULL,
    detail         TEXT    NOT NULL DEFAULT '',
    head           TEXT    NOT NULL DEFAULT '',
    commits        BIGINT  NOT NULL DEFAULT 0,
    first_revision BIGINT  NOT NULL DEFAULT 0,
    done           BIGINT  NOT NULL DEFAULT 0,
    total          BIGINT  NOT NULL DEFAULT 0,
    readable       BOOLEAN NOT NULL DEFAULT FALSE,
    checked        BOOLEAN NOT NULL DEFAULT FALSE,
    published      BOOLEAN NOT NULL DEFAULT FALSE,
    blocked        BOOLEAN NOT NULL DEFAULT FALSE,
    version        TEXT    NOT NULL DEFAULT '',
    submitted_at   BIGINT  NOT NULL DEFAULT 0,
    updated_at     BIGINT  NOT NULL DEFAULT 0,
    PRIMARY KEY (wiki, page_id)
);
CREATE INDEX mirrors_by_former_name ON mirrors (former_name) WHERE former_name <> '';
CREATE INDEX mirrors_in_queue ON mirrors (submitted_at) WHERE submitted_at > 0;
CREATE INDEX mirrors_by_update ON mirrors (updated_at);
CREATE INDEX mirrors_by_title ON mirrors (title);
CREATE INDEX mirrors_by_first_revision ON mirrors (wiki, first_revision);

CREATE TABLE listings (
    wiki    TEXT   NOT NULL,
    page_id BIGINT NOT NULL,
    id      TEXT   NOT NULL,
    data    BYTEA  NOT NULL,
    PRIMARY KEY (wiki, page_id)
);

CREATE TABLE rewrites (
    wiki     TEXT    NOT NULL,
    page_id  BIGINT  NOT NULL,
    made_at  BIGINT  NOT NULL,
    reason   TEXT    NOT NULL,
    old_head TEXT    NOT NULL,
    new_head TEXT    NOT NULL,
    pending  BOOLEAN NOT NULL
);
CREATE INDEX rewrites_by_page ON rewrites (wiki, page_id);

CREATE TABLE removed_revisions (
    wiki     TEXT   NOT NULL,
    page_id  BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (wiki, page_id, revision)
);

-- See Remote in internal/mirror/catalog.
CREATE TABLE remotes (
    wiki      TEXT    NOT NULL,
    page_id   BIGINT  NOT NULL,
    forge     TEXT    NOT NULL,
    name      TEXT    NOT NULL,
    web_url   TEXT    NOT NULL,
    clone_url TEXT    NOT NULL,
    private   BOOLEAN NOT NULL,
    head      TEXT    NOT NULL,
    shared    BIGINT  NOT NULL,
    PRIMARY KEY (wiki, page_id)
);
