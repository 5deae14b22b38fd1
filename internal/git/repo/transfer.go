package repo

import (
	"cmp"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/pack"
)

// copyObjects writes objectsToCopy from packs to writer in their stored form, including deltas. It modifies
// objectsToCopy.
func (r *Repo) copyObjects(writer *pack.Writer, packs []pack.File, objectsToCopy map[plumbing.Hash]plumbing.ObjectType) error {
	selectOnce := func(hash plumbing.Hash) plumbing.ObjectType {
		defer delete(objectsToCopy, hash)
		return objectsToCopy[hash]
	}
	for _, source := range packs {
		if len(objectsToCopy) == 0 {
			break
		}
		if err := writer.Copy(source, selectOnce, r.Load); err != nil {
			return r.wrapDamage(err)
		}
	}
	// The remaining objects are loose.
	for hash, kind := range objectsToCopy {
		if err := writer.AddStored(kind, hash, r.Load); err != nil {
			return err
		}
	}
	return nil
}

// BuildPack returns a pack of the objects that are reachable from commits but not from remoteCommits, which the receiver
// already has. It reuses the stored deltas, and stops reading packs once it has all objects.
func (r *Repo) BuildPack(commits, remoteCommits Log) (io.ReadCloser, error) {
	objectsToCopy, err := r.listReachableObjects(commits)
	if err != nil {
		return nil, err
	}
	remoteObjects, err := r.listReachableObjects(remoteCommits)
	if err != nil {
		return nil, err
	}
	for hash := range remoteObjects {
		delete(objectsToCopy, hash)
	}
	packs, err := r.ListPacks()
	if err != nil {
		return nil, err
	}
	// The newest objects are in the smallest pack, so an incremental push starts there. A full history starts with the
	// largest pack, which has the oldest objects and so the bases of deltas.
	slices.SortFunc(packs, func(a, b pack.File) int { return cmp.Compare(a.Size, b.Size) })
	if len(remoteCommits) == 0 {
		slices.Reverse(packs)
	}
	writer := pack.NewStreamWriter(r.tempDir)
	defer writer.Discard()
	if err := r.copyObjects(writer, packs, objectsToCopy); err != nil {
		return nil, err
	}
	return writer.OpenStream()
}

// CopyHistoryFrom copies the objects of other's Main into the repository, and returns that history. It does not change any ref.
func (r *Repo) CopyHistoryFrom(other *Repo) (Log, error) {
	log, err := other.ReadLog(Main, nil)
	if err != nil {
		return nil, err
	}
	objectsToCopy, err := other.listReachableObjects(log)
	if err != nil {
		return nil, err
	}
	packs, err := other.ListPacks()
	if err != nil {
		return nil, err
	}
	writer := pack.NewWriter(r.tempDir)
	defer writer.Discard()
	if err := other.copyObjects(writer, packs, objectsToCopy); err != nil {
		return nil, err
	}
	_, err = r.installPacks(writer)
	return log, err
}
