package repo

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
)

// filterPackedRefs rewrites packed-refs to contain only the operator's refs that point into log, and logs a warning for
// each ref that it deletes. An annotated tag becomes a lightweight tag, because the repository keeps only the objects
// of Main.
func (r *Repo) filterPackedRefs(log Log) error {
	path := filepath.Join(r.dir, "packed-refs")
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		slog.Warn("an unreadable packed-refs file has been deleted", "repository", r.dir, "error", err)
	}
	var kept strings.Builder
	lines := append(strings.Split(string(content), "\n"), "")
	for i, line := range lines {
		target, name, _ := strings.Cut(line, " ")
		ref := plumbing.ReferenceName(name)
		if !plumbing.IsHash(target) || ref.Validate() != nil || ref == Main || ref == Draft {
			continue
		}
		commit, isAnnotated := strings.CutPrefix(lines[i+1], "^")
		if !isAnnotated {
			commit = target
		}
		if !plumbing.IsHash(commit) || !log.Contains(plumbing.NewHash(commit)) {
			slog.Warn("a ref has been deleted, because its commit is not in the rebuilt history",
				"repository", r.dir, "ref", name, "commit", commit)
			continue
		}
		if isAnnotated {
			slog.Warn("a rebuild has converted an annotated tag to a lightweight tag", "repository", r.dir, "ref", name)
		}
		kept.WriteString(commit + " " + name + "\n")
	}
	if kept.Len() == 0 {
		return os.RemoveAll(path)
	}
	return atomicfile.Replace(path, r.tempDir, []byte(kept.String()))
}
