package temporalserver

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/headers"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema/sqlite"
	"golang.org/x/mod/semver"

	"github.com/wikiflow/wikiflow/internal/platform/temporalserver/embedded"
)

func newSQLConfig(file string) *config.SQL {
	return &config.SQL{
		PluginName:   sqliteplugin.PluginName,
		DatabaseName: escapeURIPath(file),
		// With synchronous=normal, a power failure cannot corrupt the file. It can lose the last transactions, whose
		// activities then run again.
		ConnectAttributes: map[string]string{"mode": "rw", "journal_mode": "wal", "synchronous": "normal"},
	}
}

// escapeURIPath escapes a path for a file: URI, because Temporal inserts the path into the URI without escaping it.
func escapeURIPath(file string) string {
	return (&url.URL{Path: filepath.ToSlash(file)}).EscapedPath()
}

// ensureDatabase creates the database, or upgrades it to this server's version. On error an existing file is unchanged.
func ensureDatabase(ctx context.Context, file string, keywordAttributes []string) error {
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		if err := replaceDatabase(ctx, file, keywordAttributes, nil); err != nil {
			return fmt.Errorf("create %s: %w", file, err)
		}
		return nil
	}
	const remedy = "delete it, which loses no mirror and no event"
	version, err := readVersion(ctx, file)
	if err != nil {
		return fmt.Errorf("read %s: %w; if the file is damaged, %s", file, err, remedy)
	}
	if version == headers.ServerVersion {
		return nil
	}
	if semver.Compare("v"+version, "v"+headers.ServerVersion) > 0 {
		return fmt.Errorf("%s was written by a newer Temporal, %s, and this wikiflow embeds %s; "+
			"use the wikiflow version that wrote it, or %s",
			file, version, headers.ServerVersion, remedy)
	}
	copyOldRows := func(tempFile string) error { return copyRows(ctx, file, tempFile) }
	if err := replaceDatabase(ctx, file, keywordAttributes, copyOldRows); err != nil {
		return fmt.Errorf("upgrade %s from Temporal %s to %s: %w; %s", file, version, headers.ServerVersion, err, remedy)
	}
	return nil
}

// replaceDatabase creates a database in a temporary file, calls populate if it is not nil, and renames the result to file.
// The rename is atomic, so a crash cannot leave an incomplete database.
func replaceDatabase(ctx context.Context, file string, keywordAttributes []string, populate func(tempFile string) error) error {
	tempFile := file + ".new"
	defer os.Remove(tempFile)
	if err := errors.Join(os.RemoveAll(tempFile), os.RemoveAll(tempFile+"-journal")); err != nil {
		return err
	}
	if err := createDatabase(ctx, tempFile, keywordAttributes); err != nil {
		return err
	}
	if populate != nil {
		if err := populate(tempFile); err != nil {
			return err
		}
	}
	// SQLite would apply the old database's write-ahead log to the new one.
	if err := errors.Join(os.RemoveAll(file+"-wal"), os.RemoveAll(file+"-shm")); err != nil {
		return err
	}
	return os.Rename(tempFile, file)
}

// createDatabase writes a database with Temporal's schema, the namespace and the server version to file.
func createDatabase(ctx context.Context, file string, keywordAttributes []string) error {
	attributes := map[string]enums.IndexedValueType{}
	for _, name := range keywordAttributes {
		attributes[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, embedded.Namespace, false, attributes)
	if err != nil {
		return err
	}
	// Temporal creates the schema automatically in an in-memory database, which VACUUM INTO then copies to file.
	memoryConfig := &config.SQL{
		PluginName:        sqliteplugin.PluginName,
		DatabaseName:      escapeURIPath(file),
		ConnectAttributes: map[string]string{"mode": "memory", "cache": "shared"},
	}
	if err := sqlite.CreateNamespaces(memoryConfig, namespace); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", "file:"+memoryConfig.DatabaseName+"?mode=memory&cache=shared")
	if err != nil {
		return err
	}
	defer db.Close()
	if err := recordVersion(ctx, db); err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, "VACUUM INTO $1", "file:"+escapeURIPath(file)+"?mode=rwc")
	return err
}
