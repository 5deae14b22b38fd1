package temporalserver

import (
	"context"
	"database/sql"
	"fmt"

	"go.temporal.io/server/common/headers"
)

// legacyVersion is the server version of a database that has no wikiflow_version table.
const legacyVersion = "1.32.1"

func openDatabase(file string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", "file:"+escapeURIPath(file)+"?mode=rw")
	if err == nil {
		db.SetMaxOpenConns(1) // ATTACH applies to one connection only.
	}
	return db, err
}

// readVersion returns the version of the server that created the database. Temporal's schema version is not usable for
// this, because it has stayed the same across changes to the tables.
func readVersion(ctx context.Context, file string) (version string, _ error) {
	db, err := openDatabase(file)
	if err != nil {
		return "", err
	}
	defer db.Close()
	var hasVersionTable bool
	const query = `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'wikiflow_version') FROM namespaces`
	err = db.QueryRowContext(ctx, query).Scan(&hasVersionTable)
	if err != nil || !hasVersionTable {
		return legacyVersion, err
	}
	err = db.QueryRowContext(ctx, `SELECT server FROM wikiflow_version`).Scan(&version)
	return version, err
}

func recordVersion(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, `CREATE TABLE wikiflow_version AS SELECT $1 AS server`, headers.ServerVersion)
	return err
}

// copyRows copies all rows from an older server's database into a new database. Temporal has no migrations for SQLite,
// but so far it has only added tables and columns. If it removes one, copyRows fails and oldFile is unchanged.
func copyRows(ctx context.Context, oldFile, newFile string) error {
	db, err := openDatabase(newFile)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, `ATTACH $1 AS old`, "file:"+escapeURIPath(oldFile)); err != nil {
		return err
	}
	// The query generates one DELETE and one INSERT for each table.
	// It omits generated columns and full-text tables, which SQLite populates itself.
	const scriptQuery = `
		SELECT group_concat(
			format('DELETE FROM main."%w"; INSERT INTO main."%w" (%s) SELECT %s FROM old."%w";', name, name, columns, columns, name), '')
		FROM (
			SELECT tables.name, (SELECT group_concat(format('"%w"', name)) FROM pragma_table_info(tables.name, 'old')) AS columns
			FROM pragma_table_list AS tables
			WHERE schema = 'old' AND type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'wikiflow_version')`
	var script string
	if err := db.QueryRowContext(ctx, scriptQuery).Scan(&script); err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx, `BEGIN; `+script+` COMMIT`); err != nil {
		return fmt.Errorf("its tables differ: %w", err)
	}
	return nil
}
