-- disk is the ID of the node that last recorded head. It is set only if the store is shared.
ALTER TABLE mirrors ADD COLUMN disk TEXT NOT NULL DEFAULT '';
