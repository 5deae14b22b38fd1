package clone

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/storer"

	"github.com/wikiflow/wikiflow/internal/git/pack"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
)

// addPacks links or copies the mirror's packs into the clone, and returns them with their paths in the clone.
func (c *workingClone) addPacks(mirror Mirror) ([]pack.File, error) {
	packs, err := mirror.Repo.ListPacks()
	if err != nil {
		return nil, err
	}
	for i, original := range packs {
		packs[i].Path = filepath.Join(repo.GetPackDir(c.getGitDir()), filepath.Base(original.Path))
		if err := c.linkOrCopy(original.IndexPath(), packs[i].IndexPath()); err != nil {
			return nil, err
		}
		if err := c.linkOrCopy(original.Path, packs[i].Path); err != nil {
			return nil, err
		}
	}
	return packs, atomicfile.SyncDir(repo.GetPackDir(c.getGitDir()))
}

// linkOrCopy creates destination as a hard link to source, or else as a copy. It does nothing if destination exists,
// because a pack's name determines its content.
func (c *workingClone) linkOrCopy(source, destination string) error {
	if _, err := os.Stat(destination); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if os.Link(source, destination) == nil {
		return nil
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return atomicfile.Replace(destination, c.getGitDir(), content)
}

// removeSupersededPacks deletes each pack of the clone that is not in current and contains only objects that the mirror
// has.
func (c *workingClone) removeSupersededPacks(mirror Mirror, current []pack.File) error {
	packs, err := pack.List(repo.GetPackDir(c.getGitDir()))
	if err != nil {
		return err
	}
	// A multi-pack-index lists the packs, so none may be deleted. git maintenance writes it, and also merges the packs
	// itself.
	if _, err := os.Stat(filepath.Join(repo.GetPackDir(c.getGitDir()), "multi-pack-index")); err == nil {
		return nil
	}
	for _, old := range packs {
		if containsPack(current, old) {
			continue
		}
		entries, err := old.ReadEntries()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(entries, func(entry *idxfile.Entry) bool { return !mirror.Repo.Has(entry.Hash) }) {
			continue
		}
		if err := old.Remove(); err != nil {
			return err
		}
	}
	return nil
}

// hasOldHistory reports whether the clone contains the commit of a revision that a rewrite has removed from the mirror.
func (c *workingClone) hasOldHistory(mirror Mirror, current []pack.File) (bool, error) {
	if !mirror.Rewritten {
		return false, nil
	}
	reopened, err := git.PlainOpen(c.directory) // c.git has cached the list of packs from before addPacks.
	if err != nil {
		return false, err
	}
	hashes, err := c.listOtherObjects(reopened, current)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(hashes, func(hash plumbing.Hash) bool {
		if mirror.Repo.Has(hash) {
			return false
		}
		commit, err := reopened.CommitObject(hash)
		if err != nil {
			return false
		}
		_, err = repo.ParseCommit(commit)
		return err == nil
	}), nil
}

// listOtherObjects returns the hashes of the clone's loose objects, and of the objects in its packs that are not in current.
func (c *workingClone) listOtherObjects(repository *git.Repository, current []pack.File) ([]plumbing.Hash, error) {
	var hashes []plumbing.Hash
	err := repository.Storer.(storer.LooseObjectStorer).ForEachObjectHash(func(hash plumbing.Hash) error {
		hashes = append(hashes, hash)
		return nil
	})
	if err != nil {
		return nil, err
	}
	packs, err := pack.List(repo.GetPackDir(c.getGitDir()))
	if err != nil {
		return nil, err
	}
	for _, file := range packs {
		if containsPack(current, file) {
			continue
		}
		entries, err := file.ReadEntries()
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			hashes = append(hashes, entry.Hash)
		}
	}
	return hashes, nil
}

func containsPack(packs []pack.File, file pack.File) bool {
	return slices.ContainsFunc(packs, func(p pack.File) bool { return p.Path == file.Path })
}

// removeOldHistory deletes the reflogs and all objects outside the packs in current, so that no hidden text remains. It
// deletes nothing and returns ReplacedWithOldHistory if the clone has a linked work tree or a ref to a commit other than head.
func (c *workingClone) removeOldHistory(current []pack.File, head plumbing.Hash) (Outcome, error) {
	refs, err := c.git.References()
	if err != nil {
		return 0, err
	}
	_, err = os.Stat(filepath.Join(c.getGitDir(), "worktrees"))
	isInUse := err == nil
	_ = refs.ForEach(func(ref *plumbing.Reference) error {
		isInUse = isInUse || ref.Type() == plumbing.HashReference && ref.Hash() != head
		return nil
	})
	if isInUse {
		return ReplacedWithOldHistory, nil
	}
	for _, name := range []string{"logs", "ORIG_HEAD", "FETCH_HEAD"} {
		if err := os.RemoveAll(filepath.Join(c.getGitDir(), name)); err != nil {
			return 0, err
		}
	}
	return Replaced, repo.RemoveObjectsExcept(c.getGitDir(), current)
}
