-- See event.Deferred.OrderKey.
ALTER TABLE held_events ADD COLUMN order_key TEXT NOT NULL DEFAULT '';
CREATE INDEX held_events_by_order_key ON held_events (order_key, id) WHERE order_key <> '';

-- An ordered rule retries a failed event without removing it from its batch, so its attempts are counted here.
ALTER TABLE rules ADD COLUMN failing_event_id TEXT NOT NULL DEFAULT '';
ALTER TABLE rules ADD COLUMN failing_event_attempts BIGINT NOT NULL DEFAULT 0;
