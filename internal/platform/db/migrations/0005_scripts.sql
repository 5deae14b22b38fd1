-- See script.Value.
CREATE TABLE script_values (
    name       BYTEA PRIMARY KEY,
    content    BYTEA,
    counter    BIGINT,
    expires_at BIGINT NOT NULL
);
CREATE INDEX script_values_by_expiry ON script_values (expires_at) WHERE expires_at > 0;
