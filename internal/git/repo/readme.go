package repo

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

var (
	readmeStartPattern    = regexp.MustCompile(`^# (.*?)\r?\n\s*The history of the wiki page <https?://(\S+)/\?curid=(\d+)>`)
	markdownEscapePattern = regexp.MustCompile(`\\(.)`)
)

// ParseReadme returns the page that the README content describes, with the page ID and title from the mirror's first
// sync.
func ParseReadme(content []byte) (_ wiki.Page, ok bool) {
	match := readmeStartPattern.FindStringSubmatch(string(content))
	if match == nil {
		return wiki.Page{}, false
	}
	pageID, err := strconv.ParseInt(match[3], 10, 64)
	title := markdownEscapePattern.ReplaceAllString(match[1], "$1")
	return wiki.Page{Wiki: wiki.ID(match[2]), PageID: pageID, Title: title}, err == nil
}

// FindReadme returns the README in files, or the zero File. Its blob identifies the page, because it contains the wiki
// and the page ID, and never changes.
func FindReadme(files []File) File {
	if i := slices.IndexFunc(files, func(f File) bool { return f.Name == ReadmeFile }); i >= 0 {
		return files[i]
	}
	return File{}
}

// ReadPage returns the page that the README on Main describes; see ParseReadme.
func (r *Repo) ReadPage() (wiki.Page, error) {
	_, files, err := r.ReadHead()
	if err != nil {
		return wiki.Page{}, err
	}
	if readme := FindReadme(files); !readme.Blob.IsZero() {
		content, err := r.Load(readme.Blob)
		if err != nil {
			return wiki.Page{}, err
		}
		if page, ok := ParseReadme(content); ok {
			return page, nil
		}
	}
	return wiki.Page{}, fmt.Errorf("%s has no %s that names a wiki page", r.Dir(), ReadmeFile)
}

// ReadReadme returns the content of the README on Main, which identifies the page.
// It returns ErrForeignCommit if wikiflow did not write the last commit.
func (r *Repo) ReadReadme() (string, error) {
	_, files, err := r.ReadHead()
	if err != nil {
		return "", err
	}
	readme := FindReadme(files)
	if readme.Blob.IsZero() {
		return "", ErrForeignCommit
	}
	content, err := r.Load(readme.Blob)
	return string(content), err
}

// IsReadmeOfPage reports whether readme is the README of the page identified by key, regardless of the title in it.
func IsReadmeOfPage(readme string, key wiki.PageKey) bool {
	return strings.Contains(readme, "wiki page <"+key.URL()+">")
}
