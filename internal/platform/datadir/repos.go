package datadir

import (
	"fmt"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// GetRepoPath returns the path of the bare repository of the page identified by key, which need not exist.
func (d *Dir) GetRepoPath(key wiki.PageKey) string {
	return filepath.Join(d.Path, "repos", escapeWikiID(key.Wiki), strconv.FormatInt(key.PageID, 10)+".git")
}

// ParseRepoPath is the inverse of GetRepoPath. ok is false if GetRepoPath cannot have returned repoPath.
func (d *Dir) ParseRepoPath(repoPath string) (key wiki.PageKey, ok bool) {
	key.Wiki = unescapeWikiID(filepath.Base(filepath.Dir(repoPath)))
	key.PageID, _ = parseRepoName(filepath.Base(repoPath)) // The comparison below detects an invalid name.
	return key, d.GetRepoPath(key) == repoPath
}

// parseRepoName returns the page ID of a repository's directory name, such as "42.git".
func parseRepoName(name string) (pageID int64, ok bool) {
	digits, hasSuffix := strings.CutSuffix(name, ".git")
	pageID, err := strconv.ParseInt(digits, 10, 64)
	return pageID, hasSuffix && err == nil
}

// ListRepos yields the key of each page that has a repository in the data directory. It skips unrelated files.
func (d *Dir) ListRepos() iter.Seq2[wiki.PageKey, error] {
	return func(yield func(wiki.PageKey, error) bool) {
		repos := os.DirFS(filepath.Join(d.Path, "repos"))
		wikiEntries, err := fs.ReadDir(repos, ".")
		if err != nil {
			yield(wiki.PageKey{}, err)
			return
		}
		for _, wikiEntry := range wikiEntries {
			wikiID := unescapeWikiID(wikiEntry.Name())
			if !wikiEntry.IsDir() || escapeWikiID(wikiID) != wikiEntry.Name() {
				continue
			}
			// ReadDir returns the entries that it has read before an error.
			repoEntries, err := fs.ReadDir(repos, wikiEntry.Name())
			for _, repoEntry := range repoEntries {
				pageID, ok := parseRepoName(repoEntry.Name())
				if ok && !yield(wiki.PageKey{Wiki: wikiID, PageID: pageID}, nil) {
					return
				}
			}
			if err != nil {
				yield(wiki.PageKey{}, err)
				return
			}
		}
	}
}

// escapeWikiID converts id to a directory name that is unique even on a case-insensitive file system.
func escapeWikiID(id wiki.ID) string {
	var name strings.Builder
	for i, c := range []byte(id) {
		switch {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c == '-', c == '.' && i > 0:
			name.WriteByte(c)
		case c == '/':
			name.WriteByte('+')
		case c == ':':
			name.WriteByte('=')
		default:
			fmt.Fprintf(&name, "_%02x", c)
		}
	}
	return name.String()
}

// percentEncodingReplacer converts the output of escapeWikiID to percent-encoding.
var percentEncodingReplacer = strings.NewReplacer("+", "/", "=", ":", "_", "%")

// unescapeWikiID is the inverse of escapeWikiID. It returns an empty ID if directoryName has an invalid escape sequence.
func unescapeWikiID(directoryName string) wiki.ID {
	id, _ := url.PathUnescape(percentEncodingReplacer.Replace(directoryName))
	return wiki.ID(id)
}
