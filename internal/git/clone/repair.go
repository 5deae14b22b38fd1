package clone

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/pack"
	"github.com/wikiflow/wikiflow/internal/git/repo"
)

// Repair replaces the damaged packs of the clone in directory. Damage to a mirror's pack also affects each clone that
// has a hard link to it, and rebuilding the mirror does not repair those. Repair does nothing if directory is not a
// clone of mirror.
func Repair(directory string, mirror Mirror) error {
	if readOrigin(directory) != mirror.Path {
		return nil
	}
	gitDir := filepath.Join(directory, git.GitDirName)
	damaged, err := listDamagedPacks(gitDir, mirror)
	if err != nil || len(damaged) == 0 {
		return err
	}
	if err := replacePacks(gitDir, damaged, mirror); err != nil {
		return fmt.Errorf("repair the damaged clone %s: %w", directory, err)
	}
	return nil
}

// listDamagedPacks returns the packs in gitDir that fail verification. It skips hard links to the mirror's packs, which
// the sync has verified.
func listDamagedPacks(gitDir string, mirror Mirror) (damaged []pack.File, err error) {
	paths, err := pack.ListPaths(repo.GetPackDir(gitDir))
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		clonePack := pack.File{Path: path}
		mirrorPack := pack.File{Path: filepath.Join(repo.GetPackDir(mirror.Path), filepath.Base(path))}
		if isSameFile(clonePack.Path, mirrorPack.Path) && isSameFile(clonePack.IndexPath(), mirrorPack.IndexPath()) {
			continue
		}
		err := clonePack.Verify()
		switch {
		case errors.Is(err, pack.ErrDamaged):
			damaged = append(damaged, clonePack)
		case err != nil:
			return nil, err
		}
	}
	return damaged, nil
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// replacePacks replaces the damaged packs with the mirror's. It writes the readable objects that the mirror lacks, such
// as the user's commits after git gc, to a new pack.
func replacePacks(gitDir string, damaged []pack.File, mirror Mirror) error {
	writer := pack.NewWriter(gitDir)
	defer writer.Discard()
	salvage := pack.NewSalvage(func(kind plumbing.ObjectType, hash plumbing.Hash, data []byte) {
		if !mirror.Repo.Has(hash) {
			writer.AddUndeltified(kind, hash, data)
		}
	})
	mirrorPacks, err := mirror.Repo.ListPacks()
	if err != nil {
		return err
	}
	// The mirror's packs are added first, because they may contain the bases of deltas in the damaged packs.
	for _, file := range slices.Concat(mirrorPacks, damaged) {
		if err := salvage.AddPack(file.Path); err != nil {
			return err
		}
	}
	salvaged, err := writer.Finish(repo.GetPackDir(gitDir))
	if err != nil {
		return err
	}
	for _, file := range damaged {
		if !containsPack(salvaged, file) {
			if err := file.Remove(); err != nil {
				return err
			}
		}
	}
	if err := os.RemoveAll(filepath.Join(repo.GetPackDir(gitDir), "multi-pack-index")); err != nil {
		return err
	}
	_, err = (&workingClone{directory: filepath.Dir(gitDir)}).addPacks(mirror)
	return err
}
