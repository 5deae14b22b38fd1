package clone

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Directories assigns each page a subdirectory of one parent directory, named after the page's current title. It is not
// safe for concurrent use.
type Directories struct {
	parent string
	// byName has the clones, and otherNames has all other entries of parent. Both are keyed by the result of foldName.
	byName     map[string]*subdirectory
	otherNames map[string]bool
	byOrigin   map[string]*subdirectory
	// byReadme finds a clone that was created under an earlier page ID, or from another data directory.
	byReadme map[plumbing.Hash]*subdirectory
}

type subdirectory struct {
	name string
	// page has the title that was current when the subdirectory was last named.
	page wiki.Page
	// isAssigned is set once Assign has returned the subdirectory. It may then be in use, so it is not renamed to free
	// its name for another page.
	isAssigned bool
}

// Rename has the old and the new path of a renamed subdirectory.
type Rename struct{ From, To string }

var mirrorNamePattern = regexp.MustCompile(`^\d+\.git$`)

func isMirrorPath(path string) bool {
	return filepath.IsAbs(path) && mirrorNamePattern.MatchString(filepath.Base(path))
}

// ReadDirectories finds the clones in parent, which need not exist.
func ReadDirectories(parent string) (*Directories, error) {
	entries, err := os.ReadDir(parent)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot create clones in %s: %w", parent, err)
	}
	d := &Directories{
		parent:     parent,
		byName:     map[string]*subdirectory{},
		otherNames: map[string]bool{},
		byOrigin:   map[string]*subdirectory{},
		byReadme:   map[plumbing.Hash]*subdirectory{},
	}
	for _, entry := range entries {
		path := filepath.Join(parent, entry.Name())
		mirrorPath := readOrigin(path)
		if !isMirrorPath(mirrorPath) {
			d.otherNames[foldName(entry.Name())] = true
			continue
		}
		page, readmeHash := readClonedPage(path)
		found := &subdirectory{name: entry.Name(), page: page}
		d.byName[foldName(found.name)] = found
		// If the user has copied a clone, prefer the one that is named after the page.
		if d.byOrigin[mirrorPath] == nil || isNamedAfter(found.name, page.Title) {
			d.byOrigin[mirrorPath] = found
			if !readmeHash.IsZero() {
				d.byReadme[readmeHash] = found
			}
		}
	}
	return d, nil
}

// IsEmpty reports whether no page has a subdirectory.
func (d *Directories) IsEmpty() bool { return len(d.byName) == 0 }

// Assign returns the subdirectory for page, whose mirror is at mirrorPath. It is named after the title,
// with the page ID appended if that name is in use.
//
// If the page has been moved, Assign renames its subdirectory, unless the user has chosen the name.
// It returns the renames that it has made, even if it also returns an error.
func (d *Directories) Assign(mirrorPath string, page wiki.Page) (path string, renames []Rename, err error) {
	assigned := d.findSubdirectory(mirrorPath)
	isMoved := assigned != nil && assigned.page.Title != page.Title && isNamedAfter(assigned.name, assigned.page.Title)
	if assigned == nil || isMoved {
		name := formatDirectoryName(page.Title)
		if renames, err = d.releaseName(name, page); err != nil {
			return "", nil, err
		}
		if assigned == nil {
			assigned = d.addSubdirectory(name, page.PageID)
		} else {
			ownRenames, err := d.renameSubdirectory(assigned, name, page.PageID)
			renames = append(renames, ownRenames...)
			if err != nil {
				return "", renames, err
			}
		}
	}
	assigned.page = page
	assigned.isAssigned = true
	d.byOrigin[mirrorPath] = assigned
	return filepath.Join(d.parent, assigned.name), renames, nil
}

// releaseName renames the subdirectory called name, if it belongs to the page that previously had the title of page.
// Titles are unique on a wiki, so that page has been moved or deleted. Its next Assign gives it its new name,
// which also completes a swap of two titles.
func (d *Directories) releaseName(name string, page wiki.Page) ([]Rename, error) {
	previous := d.byName[foldName(name)]
	if previous == nil || previous.isAssigned || previous.page.Wiki != page.Wiki || previous.page.Title != page.Title {
		return nil, nil
	}
	return d.renameSubdirectory(previous, fmt.Sprintf("%s-%d", name, previous.page.PageID), previous.page.PageID)
}

// addSubdirectory reserves name for a new clone, appending pageID until no other clone has the name.
func (d *Directories) addSubdirectory(name string, pageID int64) *subdirectory {
	for d.byName[foldName(name)] != nil {
		name = fmt.Sprintf("%s-%d", name, pageID)
	}
	added := &subdirectory{name: name}
	d.byName[foldName(name)] = added
	return added
}

func (d *Directories) findSubdirectory(mirrorPath string) *subdirectory {
	if found := d.byOrigin[mirrorPath]; found != nil || len(d.byReadme) == 0 {
		return found
	}
	return d.byReadme[readReadmeHash(mirrorPath)]
}

// renameSubdirectory gives renamed the new name, appending pageID until no other entry of the parent has it. It returns
// at most one rename.
func (d *Directories) renameSubdirectory(renamed *subdirectory, name string, pageID int64) ([]Rename, error) {
	for d.otherNames[foldName(name)] || d.byName[foldName(name)] != nil && d.byName[foldName(name)] != renamed {
		name = fmt.Sprintf("%s-%d", name, pageID)
	}
	if name == renamed.name {
		return nil, nil
	}
	rename := Rename{From: filepath.Join(d.parent, renamed.name), To: filepath.Join(d.parent, name)}
	if err := os.Rename(rename.From, rename.To); err != nil {
		return nil, fmt.Errorf("rename the clone of a moved page: %w", err)
	}
	delete(d.byName, foldName(renamed.name))
	renamed.name = name
	d.byName[foldName(name)] = renamed
	return []Rename{rename}, nil
}

// readReadmeHash returns the hash of the README in the mirror at mirrorPath, or the zero hash.
func readReadmeHash(mirrorPath string) plumbing.Hash {
	opened, err := repo.Open(mirrorPath, "")
	if err != nil {
		return plumbing.ZeroHash
	}
	defer opened.Close()
	_, files, _ := opened.ReadHead() // Update reports the same error later.
	return repo.FindReadme(files).Blob
}
