package repo

import (
	"os"
	"path/filepath"
	"strings"
)

// Find opens the git repository at directory for reading. The repository may be bare or have a work tree.
func Find(directory string) (_ *Repo, found bool) {
	candidates := []string{filepath.Join(directory, ".git"), directory}
	// In a linked work tree, .git is a file that contains the path GITDIR/worktrees/NAME.
	if link, err := os.ReadFile(candidates[0]); err == nil {
		candidates[0] = filepath.Join(strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:")), "..", "..")
	}
	for _, gitDir := range candidates {
		if _, err := os.Stat(GetPackDir(gitDir)); err == nil {
			return &Repo{dir: gitDir}, true
		}
	}
	return nil, false
}

// FindEnclosing is like Find, but opens the nearest repository that contains path.
func FindEnclosing(path string) (_ *Repo, found bool) {
	path, _ = filepath.Abs(path) // After an error path is empty, so only the working directory is searched.
	for {
		if r, found := Find(path); found || filepath.Dir(path) == path {
			return r, found
		}
		path = filepath.Dir(path)
	}
}

// GetHistoryIndexPath returns the path of the history index in gitDir. Git neither reads nor transfers that file.
func GetHistoryIndexPath(gitDir string) string { return filepath.Join(gitDir, "wikiflow-study.zip") }
