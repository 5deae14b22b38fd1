package clone

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/wikiflow/wikiflow/internal/git/pack"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// maxNameBytes leaves room for a page ID within the 255-byte limit of most file systems.
	maxNameBytes = 180
	// titleFile is a file in a clone's git directory. It has the title that the clone is named after, if that differs
	// from the title in README.md.
	titleFile = "wikiflow-title"
)

var (
	// deviceNamePattern matches the file names that Windows reserves.
	deviceNamePattern   = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
	pageIDSuffixPattern = regexp.MustCompile(`^(?:-\d+)*$`)
)

// formatDirectoryName converts a title to a name that every file system and shell accepts.
func formatDirectoryName(title string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) || strings.ContainsRune("-.,+()", r) {
			return r
		}
		return '_'
	}, title)
	name = strings.TrimRight(strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], ""), ".")
	if name == "" || name[0] == '.' || name[0] == '-' || deviceNamePattern.MatchString(name) {
		return "_" + name
	}
	return name
}

// foldName returns a key that is equal for names that a case-insensitive file system cannot distinguish.
func foldName(name string) string { return cases.Fold().String(norm.NFC.String(name)) }

// isNamedAfter reports whether wikiflow may have derived name from title. Otherwise the user has chosen it.
func isNamedAfter(name, title string) bool {
	suffix, found := strings.CutPrefix(norm.NFC.String(name), norm.NFC.String(formatDirectoryName(title)))
	return found && pageIDSuffixPattern.MatchString(suffix)
}

// readClonedPage returns the page of a clone, with the title that was last recorded, and the hash of its README.
// The page is empty if the user has replaced the README.
func readClonedPage(directory string) (page wiki.Page, readmeHash plumbing.Hash) {
	if content, err := os.ReadFile(filepath.Join(directory, repo.ReadmeFile)); err == nil {
		page, _ = repo.ParseReadme(content)
		readmeHash = pack.Hash(plumbing.BlobObject, content)
	}
	if title, err := os.ReadFile(filepath.Join(directory, git.GitDirName, titleFile)); err == nil {
		page.Title = string(title)
	}
	return page, readmeHash
}

// RecordTitle stores the title that directory, a result of Directories.Assign, is named after, so that the page's next
// move renames it. Call it after Update, even if that has failed.
func RecordTitle(directory, title string) error {
	gitDirectory := filepath.Join(directory, git.GitDirName)
	page, _ := readClonedPage(directory)
	if page.Title == title || !isNamedAfter(filepath.Base(directory), title) || !isMirrorPath(readOrigin(directory)) {
		return nil
	}
	return atomicfile.Replace(filepath.Join(gitDirectory, titleFile), gitDirectory, []byte(title))
}
