package clone

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
)

// encodeConfig returns the content of .git/config for a clone of the mirror at mirrorPath.
func encodeConfig(mirrorPath string) ([]byte, error) {
	settings := config.NewConfig()
	// The files must equal the wiki's text byte for byte, regardless of the user's global configuration.
	settings.Raw.Section("core").SetOption("autocrlf", "false")
	settings.Remotes[git.DefaultRemoteName] = &config.RemoteConfig{
		Name: git.DefaultRemoteName, URLs: []string{mirrorPath}, Fetch: []config.RefSpec{"+refs/heads/*:refs/remotes/origin/*"},
	}
	branch := repo.Main.Short()
	settings.Branches[branch] = &config.Branch{Name: branch, Remote: git.DefaultRemoteName, Merge: repo.Main}
	return settings.Marshal()
}

// readOrigin returns the URL of the origin remote of the clone in directory, or an empty string if there is none.
func readOrigin(directory string) string {
	data, err := os.ReadFile(filepath.Join(directory, git.GitDirName, "config"))
	if err != nil {
		return ""
	}
	settings := config.NewConfig()
	if err := settings.Unmarshal(data); err != nil {
		return ""
	}
	if remote := settings.Remotes[git.DefaultRemoteName]; remote != nil && len(remote.URLs) > 0 {
		return remote.URLs[0]
	}
	return ""
}

// IsClone reports whether directory is a clone of any git repository.
func IsClone(directory string) bool { return directory != "" && readOrigin(directory) != "" }

// ensureOrigin reports whether the clone's origin is mirrorPath. If the origin is a local path that no longer exists,
// as when the page has a new ID, it first changes the origin to mirrorPath.
func (c *workingClone) ensureOrigin(mirrorPath string) (bool, error) {
	originURL := readOrigin(c.directory)
	_, err := os.Stat(originURL)
	isOriginDeleted := filepath.IsAbs(originURL) && errors.Is(err, fs.ErrNotExist)
	if !isOriginDeleted {
		return originURL == mirrorPath, nil
	}
	settings, err := c.git.Config()
	if err != nil {
		return false, err
	}
	settings.Remotes[git.DefaultRemoteName].URLs = []string{mirrorPath}
	data, err := settings.Marshal()
	if err != nil {
		return false, err
	}
	return true, c.replaceGitFile("config", data)
}

// replaceGitFile atomically writes data to the file called name in the .git directory.
func (c *workingClone) replaceGitFile(name string, data []byte) error {
	return atomicfile.Replace(filepath.Join(c.getGitDir(), name), c.getGitDir(), data)
}
