package repo

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/pack"
)

// Prune deletes every object that is not reachable from main, the log of Main: hidden text, the commits from before a
// rewrite, a draft, and objects that a crash has left.
//
// It compares the numbers of stored and reachable objects, instead of relying on a flag that a crash could lose, and
// does nothing if they are equal. A crash during Prune can duplicate objects, but cannot lose any.
func (r *Repo) Prune(main Log) error {
	if len(main) == 0 {
		return nil
	}
	if err := r.DeleteDraft(); err != nil {
		return err
	}
	kinds, err := r.listReachableObjects(main)
	if err != nil {
		return err
	}
	packs, err := r.ListPacks()
	if err != nil {
		return err
	}
	storedCount := 0
	for _, p := range packs {
		storedCount += p.ObjectCount
	}
	// git gc can leave loose objects, in directories whose names are two hexadecimal digits.
	objectDirEntries, err := os.ReadDir(filepath.Dir(r.getPackDir()))
	if err != nil {
		return err
	}
	hasLooseObjects := slices.ContainsFunc(objectDirEntries, func(entry os.DirEntry) bool { return len(entry.Name()) == 2 })
	if storedCount == len(kinds) && !hasLooseObjects {
		return nil
	}
	return r.repack(packs, kinds)
}

// DeleteDraft deletes the Draft ref, which abandons an incomplete rewrite.
func (r *Repo) DeleteDraft() error {
	draft, err := r.ReadRef(Draft)
	if err != nil {
		return err
	}
	return r.SetRef(Draft, draft, plumbing.ZeroHash)
}

// repack copies objectsToKeep from packs into new packs, and deletes all other objects. It empties objectsToKeep.
func (r *Repo) repack(packs []pack.File, objectsToKeep map[plumbing.Hash]plumbing.ObjectType) error {
	writer := pack.NewWriter(r.tempDir)
	defer writer.Discard()
	if err := r.copyObjects(writer, packs, objectsToKeep); err != nil {
		return err
	}
	kept, err := r.installPacks(writer)
	if err != nil {
		return err
	}
	return RemoveObjectsExcept(r.dir, kept)
}

// RemoveObjectsExcept deletes everything in gitDir's object directory except the packs in kept: all other packs, loose
// objects, and the caches that refer to them.
func RemoveObjectsExcept(gitDir string, kept []pack.File) error {
	packDir := GetPackDir(gitDir)
	// In reverse order of name, each pack is deleted before its index; see pack.File.Remove.
	for _, directory := range []string{packDir, filepath.Dir(packDir)} {
		entries, err := os.ReadDir(directory)
		if err != nil {
			return err
		}
		for _, entry := range slices.Backward(entries) {
			if path := filepath.Join(directory, entry.Name()); path != packDir && !containsPath(kept, path) {
				if err := os.RemoveAll(path); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
