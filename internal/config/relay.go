package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Relay configures sending the rows of a PostgreSQL table to an AMQP queue.
type Relay struct {
	// Name identifies the relay. It is required and must be unique.
	Name string `yaml:"name"`
	// DatabaseURL is the PostgreSQL connection URL. It or DatabaseURLEnv is required.
	DatabaseURL Secret `yaml:"databaseUrl"`
	// DatabaseURLEnv names an environment variable that overrides DatabaseURL.
	DatabaseURLEnv string `yaml:"databaseUrlEnv"`
	// Table is the log table, as "name" or "schema.name". It is required.
	Table string `yaml:"table"`
	// AMQPURL is the URL of the broker. It or AMQPURLEnv is required.
	AMQPURL Secret `yaml:"amqpUrl"`
	// AMQPURLEnv names an environment variable that overrides AMQPURL.
	AMQPURLEnv string `yaml:"amqpUrlEnv"`
	// Queue is the name of an existing queue. It is required.
	Queue string `yaml:"queue"`
	// MaxLength is the number of messages that the queue is guaranteed to accept. By default the relay estimates it,
	// because AMQP does not expose a limit that a broker policy sets.
	MaxLength int `yaml:"maxLength"`
	// Offset is the first row ID to send. Each value is applied only once. By default, the relay resumes at its stored position.
	Offset *int64 `yaml:"offset"`
	// RequiredKey selects only the rows whose payload, or the payload's "logs" field, is a list in which an item has this key.
	// By default, rows are not filtered.
	RequiredKey string `yaml:"requiredKey"`
	// Columns names the table's columns. Each name that is empty is taken from [DefaultColumns].
	Columns Columns `yaml:"columns"`
}

// Columns holds the names of the columns that contain a log row's ID, payload and timestamp.
type Columns struct {
	ID        string `yaml:"id"`
	Data      string `yaml:"data"`
	CreatedAt string `yaml:"createdAt"`
}

// DefaultColumns are the column names that pg-log2amqp-cli uses.
var DefaultColumns = Columns{ID: "id", Data: "data", CreatedAt: "created_at"}

func (r *Relay) applyDefaultsAndValidate(previousRelays []Relay) error {
	r.DatabaseURL.loadFromEnvironment(r.DatabaseURLEnv)
	r.AMQPURL.loadFromEnvironment(r.AMQPURLEnv)
	r.Columns.ID = cmp.Or(r.Columns.ID, DefaultColumns.ID)
	r.Columns.Data = cmp.Or(r.Columns.Data, DefaultColumns.Data)
	r.Columns.CreatedAt = cmp.Or(r.Columns.CreatedAt, DefaultColumns.CreatedAt)
	switch {
	case !namePattern.MatchString(r.Name):
		return errInvalidName
	case slices.ContainsFunc(previousRelays, func(other Relay) bool { return other.Name == r.Name }):
		return fmt.Errorf("name %s is already used by another relay", r.Name)
	case !r.DatabaseURL.isConfigured(r.DatabaseURLEnv):
		return errors.New("databaseUrl or databaseUrlEnv is required")
	case r.Table == "":
		return errors.New("table is required")
	case !r.AMQPURL.isConfigured(r.AMQPURLEnv):
		return errors.New("amqpUrl or amqpUrlEnv is required")
	case r.Queue == "":
		return errors.New("queue is required")
	case r.MaxLength < 0:
		return errors.New("maxLength must be at least 1")
	}
	return nil
}
