-- These indexes allow index-only scans for counting and searching mirrors.
CREATE INDEX mirrors_by_state ON mirrors (state);
DROP INDEX mirrors_by_update;
CREATE INDEX mirrors_by_update ON mirrors (updated_at, search);

-- See db.DB.Lineage.
ALTER TABLE identity ADD COLUMN copy TEXT NOT NULL DEFAULT '';
