-- workflow_id is NULL until an attempt fails, and then empty until the event is assigned to a RetryEvent workflow.
-- is_released is set from when that workflow makes the event due until the event's result is committed.
ALTER TABLE held_events ADD COLUMN workflow_id TEXT;
ALTER TABLE held_events ADD COLUMN is_released BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX held_events_by_workflow ON held_events (rule, workflow_id, parked, is_released, due_at) WHERE workflow_id IS NOT NULL;

-- An event that is waiting for a retry keeps its due time, and gets a workflow if that retry fails.
UPDATE held_events SET workflow_id = '' WHERE parked;

-- See journal.RetryWorkflow.
CREATE TABLE retry_workflows (
    id                 TEXT PRIMARY KEY,
    rule               TEXT   NOT NULL,
    run_id             TEXT   NOT NULL DEFAULT '',
    previous_run_id    TEXT   NOT NULL DEFAULT '',
    activity_id        TEXT   NOT NULL DEFAULT '',
    attempt_started_at BIGINT NOT NULL DEFAULT 0,
    check_at           BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX retry_workflows_by_check_time ON retry_workflows (rule, check_at);
CREATE INDEX retry_workflows_with_attempt ON retry_workflows (rule) WHERE activity_id <> '';

ALTER TABLE rules DROP COLUMN failing_event_id;
ALTER TABLE rules DROP COLUMN failing_event_attempts;
