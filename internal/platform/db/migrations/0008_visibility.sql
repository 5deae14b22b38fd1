-- See PendingVisibilityChange in internal/mirror/catalog.
CREATE TABLE pending_hidings (
    wiki        TEXT    NOT NULL,
    page_id     BIGINT  NOT NULL,
    revision    BIGINT  NOT NULL,
    flags       BIGINT  NOT NULL,
    changed_at  BIGINT  NOT NULL,
    reported_at BIGINT  NOT NULL,
    suspected   BOOLEAN NOT NULL,
    PRIMARY KEY (wiki, page_id, revision)
);

-- A full sync that was requested and has failed may have been the one to erase hidden content.
INSERT INTO pending_hidings SELECT wiki, page_id, 0, 0, 0, reconcile_asked_at, TRUE FROM mirrors
    WHERE state = 'failed' AND detail <> 'cancelled' AND reconciled_at > 0 AND reconcile_asked_at > reconciled_at;

-- Set from a withdrawal until a full sync has finished, whatever the state is in between.
ALTER TABLE mirrors ADD COLUMN withdrawn BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE mirrors SET withdrawn = TRUE WHERE state = 'withdrawn';

-- See Remote.OutdatedSince in internal/mirror/catalog.
ALTER TABLE remotes ADD COLUMN outdated_since BIGINT NOT NULL DEFAULT 0;
CREATE INDEX remotes_outdated ON remotes (outdated_since) WHERE outdated_since > 0;
UPDATE remotes SET outdated_since = (SELECT updated_at FROM mirrors m WHERE m.wiki = remotes.wiki AND m.page_id = remotes.page_id)
    WHERE head <> '' AND EXISTS (SELECT 1 FROM mirrors m WHERE m.wiki = remotes.wiki AND m.page_id = remotes.page_id AND NOT m.blocked AND (
        m.withdrawn AND NOT remotes.private
        OR EXISTS (SELECT 1 FROM pending_hidings h WHERE h.wiki = m.wiki AND h.page_id = m.page_id)
        OR m.head <> remotes.head AND EXISTS (SELECT 1 FROM rewrites r WHERE r.wiki = m.wiki AND r.page_id = m.page_id)));

-- wal_truncation_requests is above zero until deleted rows are also removed from SQLite's write-ahead log.
ALTER TABLE identity ADD COLUMN wal_truncation_requests BIGINT NOT NULL DEFAULT 1;

-- See Mirror.MovedTo in internal/mirror/catalog.
ALTER TABLE mirrors ADD COLUMN moved_to TEXT NOT NULL DEFAULT '';
CREATE INDEX mirrors_by_moved_to ON mirrors (moved_to) WHERE moved_to <> '';
