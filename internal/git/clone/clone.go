// Package clone creates and updates a working clone of a mirror in a directory that the user chooses. Start with
// [Update].
//
// It needs no git program and computes no new packs: a clone gets the mirror's own packs, as hard links if the file
// system supports them.
package clone

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
)

const (
	// upstreamRef is the remote-tracking branch of the mirror's main branch.
	upstreamRef plumbing.ReferenceName = "refs/remotes/origin/main"
	// pendingCheckoutRef points to the commit being checked out, so that the files of an interrupted checkout are not
	// mistaken for local changes.
	pendingCheckoutRef plumbing.ReferenceName = "refs/wikiflow/arriving"
	// incompleteGitDir is the name of the .git directory while it is being created.
	incompleteGitDir = ".git.wikiflow"
)

// Mirror is the source of a clone. The caller must prevent concurrent writes to it.
type Mirror struct {
	Path string
	Repo *repo.Repo
	// Rewritten is set if the mirror's history has ever been rewritten. Only then may Update replace a clone's head
	// that the mirror does not contain.
	Rewritten bool
}

// Outcome is the result of Update.
type Outcome int

// These are the values of Outcome.
const (
	Unchanged Outcome = iota
	Created
	FastForwarded
	// Replaced means that the clone has the rewritten history, and no objects from before the rewrite.
	Replaced
	// ReplacedWithOldHistory means that the clone has the rewritten history, but that the user's other branches, tags or
	// stashes still refer to the old one.
	ReplacedWithOldHistory
)

// workingClone is a clone without local changes, or an empty directory.
type workingClone struct {
	directory string
	// git is nil if the directory is empty.
	git *git.Repository
	// head is zero until the first checkout is complete.
	head plumbing.Hash
	// files has the files of head, and those of an interrupted checkout.
	files                 []repo.File
	isCheckoutInterrupted bool
}

func (c *workingClone) getGitDir() string { return filepath.Join(c.directory, git.GitDirName) }

// Check returns the error that Update would return if directory is neither empty nor a clone without local changes.
func Check(directory string) error {
	_, err := openClone(directory)
	if err != nil && IsClone(directory) {
		// Damage is not reported here, because Repair needs the mirror and so runs after the sync. Update then repeats
		// this check.
		if damaged, _ := listDamagedPacks(filepath.Join(directory, git.GitDirName), Mirror{}); len(damaged) > 0 {
			return nil
		}
	}
	return err
}

// Update creates a clone of mirror in directory if that is absent or empty, or updates the clone that is there. For any
// other directory, it changes nothing and returns an error that names the remedy.
func Update(directory string, mirror Mirror) (Outcome, error) {
	c, err := openClone(directory)
	if err != nil {
		return 0, err
	}
	target, files, err := mirror.Repo.ReadHead()
	if err != nil {
		return 0, err
	}
	outcome, err := c.planUpdate(mirror, target, files)
	if err != nil {
		return 0, err
	}
	if c.git == nil {
		if err := c.createGitDir(mirror.Path); err != nil {
			return 0, err
		}
	}
	if outcome == Unchanged && !c.isCheckoutInterrupted && !mirror.Rewritten {
		return Unchanged, nil
	}
	packs, err := c.addPacks(mirror)
	if err != nil {
		return 0, err
	}
	if outcome != Unchanged || c.isCheckoutInterrupted {
		if err := c.checkOut(mirror, target, files); err != nil {
			return 0, err
		}
	}
	if err := c.removeSupersededPacks(mirror, packs); err != nil {
		return 0, err
	}
	// This runs even if the head is unchanged: a branch of the user's may have prevented the deletion before,
	// or the user may have fetched the rewrite with git.
	hasOldHistory, err := c.hasOldHistory(mirror, packs)
	if err != nil {
		return 0, err
	}
	if hasOldHistory {
		if outcome, err = c.removeOldHistory(packs, target); err != nil {
			return 0, err
		}
	}
	return outcome, c.git.Storer.RemoveReference(pendingCheckoutRef)
}

// planUpdate returns the outcome of moving the clone to the commit target, which has files, or an error if that is not
// safe.
func (c *workingClone) planUpdate(mirror Mirror, target plumbing.Hash, files []repo.File) (Outcome, error) {
	switch {
	case len(c.files) > 0 && !slices.Contains(c.files, repo.FindReadme(files)):
		return 0, fmt.Errorf("%s is a clone of another page, or of a deleted page with the same title; "+
			"choose another directory", c.directory)
	case c.head.IsZero():
		return Created, nil
	case c.head == target:
		return Unchanged, nil
	case mirror.Repo.Has(c.head):
		return FastForwarded, nil
	case mirror.Rewritten:
		return Replaced, nil
	}
	return 0, fmt.Errorf("%s has commits that the mirror does not have; "+
		"choose another directory, or delete this one to clone again", c.directory)
}

// openClone opens the clone in directory. It fails unless the directory is absent, empty, or a clone on the main branch
// without local changes or commits.
func openClone(directory string) (*workingClone, error) {
	c := &workingClone{directory: directory}
	entries, err := os.ReadDir(directory)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot create a clone in %s: %w", directory, err)
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == incompleteGitDir || e.Name() == ".DS_Store" })
	if len(entries) == 0 {
		return c, nil
	}
	errNotClone := fmt.Errorf("%s is not empty, and not a clone that wikiflow created; choose an empty or a new directory", directory)
	if info, err := os.Stat(c.getGitDir()); err != nil || !info.IsDir() {
		return nil, errNotClone
	}
	if c.git, err = git.PlainOpen(directory); err != nil {
		return nil, fmt.Errorf("%s: %w", directory, err)
	}
	if !IsClone(directory) {
		return nil, errNotClone
	}
	if head, err := c.git.Storer.Reference(plumbing.HEAD); err != nil || head.Target() != repo.Main {
		return nil, fmt.Errorf("%s is not on the branch main; run git switch main there", directory)
	}
	for _, name := range []plumbing.ReferenceName{repo.Main, pendingCheckoutRef} {
		err := c.readRef(name)
		if errors.Is(err, repo.ErrForeignCommit) {
			return nil, fmt.Errorf("%s has commits of its own on main; move them to another branch, or choose another directory", directory)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", directory, err)
		}
	}
	return c, c.checkClean(entries)
}

// readRef adds the files of the named ref to c.files, and sets c.head or c.isCheckoutInterrupted. It does nothing if the
// ref does not exist.
func (c *workingClone) readRef(name plumbing.ReferenceName) error {
	ref, err := c.git.Storer.Reference(name)
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	commit, err := object.GetCommit(c.git.Storer, ref.Hash())
	if err != nil {
		return err
	}
	if _, err := repo.ParseCommit(commit); err != nil {
		return err
	}
	tree, err := commit.Tree()
	if err != nil {
		return err
	}
	c.files = append(c.files, repo.ListTreeFiles(tree)...)
	if name == repo.Main {
		c.head = commit.Hash
	} else {
		c.isCheckoutInterrupted = true
	}
	return nil
}

// createGitDir atomically creates an empty .git directory whose origin remote is mirrorPath.
func (c *workingClone) createGitDir(mirrorPath string) error {
	tempGitDir := filepath.Join(c.directory, incompleteGitDir)
	if err := os.RemoveAll(tempGitDir); err != nil {
		return err
	}
	for _, subdirectory := range []string{repo.GetPackDir(tempGitDir), filepath.Join(tempGitDir, "refs")} {
		if err := os.MkdirAll(subdirectory, atomicfile.DirMode); err != nil {
			return err
		}
	}
	settings, err := encodeConfig(mirrorPath)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(tempGitDir, "config"), settings); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(tempGitDir, "HEAD"), []byte("ref: "+repo.Main+"\n")); err != nil {
		return err
	}
	if err := os.Rename(tempGitDir, c.getGitDir()); err != nil {
		return err
	}
	c.git, err = git.PlainOpen(c.directory)
	return err
}
