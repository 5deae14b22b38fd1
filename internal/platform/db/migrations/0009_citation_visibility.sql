-- See Catalog.GetVisibilityVersion in internal/citations/catalog.
ALTER TABLE identity ADD COLUMN visibility_version BIGINT NOT NULL DEFAULT 0;

-- See CitingPage in internal/citations/catalog.
-- At check_at, if it is not zero, the wiki is queried for the page's last revision.
ALTER TABLE citing_pages ADD COLUMN withheld BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE citing_pages ADD COLUMN suppressed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE citing_pages ADD COLUMN editors_redacted BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE citing_pages ADD COLUMN first_revision BIGINT NOT NULL DEFAULT 0;
ALTER TABLE citing_pages ADD COLUMN check_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE citing_pages ADD COLUMN moved_to TEXT NOT NULL DEFAULT '';
UPDATE citing_pages SET check_at = 1 WHERE gone OR wiki NOT LIKE '%.wikipedia.org/wiki';
CREATE INDEX citing_pages_to_check ON citing_pages (check_at) WHERE check_at > 0;
CREATE INDEX citing_pages_by_first_revision ON citing_pages (first_revision) WHERE first_revision > 0;

-- text_hidden is set on an addition whose revision's text is hidden. It is erased together with its removal.
ALTER TABLE deltas ADD COLUMN text_hidden BOOLEAN NOT NULL DEFAULT FALSE;
-- withheld_by, if it is not zero, is a revision that is not visible on the wiki, and whose content the delta would reveal.
ALTER TABLE deltas ADD COLUMN withheld_by BIGINT NOT NULL DEFAULT 0;
CREATE INDEX deltas_withheld ON deltas (withheld_by) WHERE withheld_by > 0;
UPDATE deltas SET check_at = 1 WHERE cause <> 'edit' AND editor <> '';

-- A hash of each citation whose addition the push receiver has accepted, and whose removal it has not.
CREATE TABLE pushed_citations (
    hash TEXT PRIMARY KEY
);

-- See recentChangeRetention in internal/citations/catalog. id is a page ID if kind is 'page', and otherwise a revision ID.
CREATE TABLE recent_hidings (
    wiki        TEXT   NOT NULL,
    id          BIGINT NOT NULL,
    kind        TEXT   NOT NULL,
    reported_at BIGINT NOT NULL,
    PRIMARY KEY (wiki, id, kind)
);
