package db

import (
	"crypto/rand"
	"embed"
	"fmt"
	"io/fs"
	"strings"
)

// migrations are applied in the order of their names, each once. The SQL of a released migration must never change.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrate applies the migrations that the store lacks.
func migrate(tx *Tx) {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	tx.Fail(err)
	tx.Exec(`CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)`)
	var version int
	if !tx.ScanRow(`SELECT COUNT(*) FROM migrations`, nil, &version) {
		return
	}
	if version > len(names) {
		tx.Fail(fmt.Errorf("a newer wikiflow has upgraded it to version %d, and this one supports up to version %d", version, len(names)))
		return
	}
	for i, name := range names[version:] {
		script, err := migrations.ReadFile(name)
		tx.Fail(err)
		tx.Exec(string(script))
		tx.Exec(`INSERT INTO migrations VALUES ($1)`, version+i+1)
		if tx.err != nil {
			tx.err = fmt.Errorf("%s: %w", name, tx.err)
			return
		}
	}
	if version == 0 {
		tx.Exec(`INSERT INTO identity (id, last_ticket) VALUES ($1, 0)`, strings.ToLower(rand.Text()[:10]))
	}
}
