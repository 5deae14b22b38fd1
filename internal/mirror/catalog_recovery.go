package mirror

import (
	"context"
	"errors"
	"log/slog"
	"strconv"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
)

// catalogRecovery compares the catalog in a data directory's local store with the repositories in that directory.
type catalogRecovery struct {
	dir     *datadir.Dir
	catalog *catalog.Catalog
}

// RecoverCatalog adds a row for each repository that has none because the store was deleted or replaced by an older
// copy. It is meant for datadir.Options.CheckLocalStore. The returned function must be called before the store is
// closed.
func RecoverCatalog(ctx context.Context, dir *datadir.Dir) (beforeClose func(), err error) {
	r := catalogRecovery{dir: dir, catalog: catalog.New(dir.DB)}
	isNeeded, err := r.needsRecovery(ctx)
	if err != nil {
		return nil, err
	}
	if isNeeded {
		if err := r.recoverMirrors(ctx); err != nil {
			return nil, err
		}
	}
	return r.saveCheckpoint, nil
}

func (r catalogRecovery) recoverMirrors(ctx context.Context) error {
	hasRow, err := r.catalog.ListMirrorKeys(ctx)
	if err != nil {
		return err
	}
	var mirrors []catalog.RecoveredMirror
	for key, err := range r.dir.ListRepos() {
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if hasRow[key] {
			continue
		}
		m := catalog.RecoveredMirror{
			PageKey: key,
			Title:   "Page " + strconv.FormatInt(key.PageID, 10),
			State:   catalog.Imported,
			Detail:  "recovered from its repository",
		}
		err := r.readMirror(&m)
		if errors.Is(err, repo.ErrEmpty) && len(hasRow) > 0 {
			continue // An import was killed before it created main. Repeating the import adds the row.
		}
		if err != nil {
			m.State = catalog.Failed
			m.Detail = err.Error()
		}
		mirrors = append(mirrors, m)
	}
	if len(mirrors) == 0 {
		return nil
	}
	slog.Warn("mirrors that were missing from the store have been listed again from their repositories; "+
		"each is private and is not synced until wikiflow mirror is run for its page", "count", len(mirrors))
	return r.catalog.AddRecoveredMirrors(ctx, mirrors)
}

// readMirror sets the title and the contents of m from its repository.
func (r catalogRecovery) readMirror(m *catalog.RecoveredMirror) error {
	opened, err := repo.Open(r.dir.GetRepoPath(m.PageKey), r.dir.TempDir)
	if err != nil {
		return err
	}
	defer opened.Close()
	page, err := opened.ReadPage()
	if err != nil {
		return err
	}
	m.Title = page.Title
	log, err := opened.ReadHistory()
	if err != nil {
		return err
	}
	m.Contents = summarizeLog(log).toContents()
	return nil
}
