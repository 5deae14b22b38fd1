package repo

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/pack"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// maxExtendedPackBytes is the size up to which an update rewrites a pack with its new objects, instead of adding
// another pack. A delta's base must be in the same pack, so one pack for each edit would store every text in full.
const maxExtendedPackBytes = 2 << 20

// Update adds objects to a repository: texts in any order, and commits in history order. Readers see no change until
// Finish has returned and a ref has been set.
type Update struct {
	repo   *Repo
	page   wiki.Page
	writer *pack.Writer
	series map[string]*pack.Series

	// stored has the type of each object that was reachable before the update.
	stored map[plumbing.Hash]plumbing.ObjectType
	// added maps each text and tree that the update has added to whether a commit uses it.
	added map[plumbing.Hash]bool

	// latestFiles are the files of the newest stored tree, which are the first delta bases for new texts.
	latestFiles []File
	// extendedPack is the pack whose objects writer has copied, if any. Finish deletes it.
	extendedPack pack.File
	isStarted    bool

	// parent and files are the hash and the files of the next commit's parent.
	parent plumbing.Hash
	files  []File
	buffer objectBuffer
}

// NewUpdate starts an update of the repository, whose refs have the histories logs. page is used only if those are
// empty, for the first commit's README and LICENSE.
func (r *Repo) NewUpdate(page wiki.Page, logs ...Log) (*Update, error) {
	stored, err := r.listReachableObjects(logs...)
	if err != nil {
		return nil, err
	}
	u := &Update{
		repo:   r,
		page:   page,
		writer: pack.NewWriter(r.tempDir),
		series: map[string]*pack.Series{},
		stored: stored,
		added:  map[plumbing.Hash]bool{},
	}
	for _, log := range logs {
		if len(log) > 0 && err == nil {
			u.latestFiles, err = r.readHeadFiles(log)
		}
	}
	return u, err
}

// Discard deletes the objects that Finish has not stored. It is safe to call after Finish.
func (u *Update) Discard() { u.writer.Discard() }

// ensureStarted copies the reachable objects of the smallest pack to the writer, on its first call. Only writes call
// it, so an update that adds nothing modifies no file.
func (u *Update) ensureStarted() error {
	if u.isStarted {
		return u.writer.Err()
	}
	u.isStarted = true
	packs, err := u.repo.ListPacks()
	if err != nil || len(packs) == 0 {
		return err
	}
	smallest := slices.MinFunc(packs, func(a, b pack.File) int { return cmp.Compare(a.Size, b.Size) })
	if smallest.Size > maxExtendedPackBytes {
		return nil
	}
	u.extendedPack = smallest
	selectStored := func(hash plumbing.Hash) plumbing.ObjectType { return u.stored[hash] }
	if err := u.writer.Copy(smallest, selectStored, u.repo.Load); err != nil {
		return u.repo.wrapDamage(err)
	}
	for _, f := range u.latestFiles {
		if !isNotice(f) {
			if err := u.getSeries(f.Name).Resume(f.Blob, u.repo.Load); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *Update) getSeries(name string) *pack.Series {
	if u.series[name] == nil {
		u.series[name] = u.writer.NewSeries()
	}
	return u.series[name]
}

// AddText stores text as a version of the file called name. It does not retain the slice. Texts compress best if they
// are added in the order of their revisions.
func (u *Update) AddText(name string, text []byte) (File, error) {
	if err := u.ensureStarted(); err != nil {
		return File{}, err
	}
	f := File{Name: name, Blob: pack.Hash(plumbing.BlobObject, text)}
	if u.hasObject(f.Blob) {
		u.getSeries(name).MarkRecent(f.Blob, text)
	} else {
		u.added[f.Blob] = false
		u.getSeries(name).Add(f.Blob, text)
	}
	return f, u.writer.Err()
}

// ReuseText records that a revision has reverted to f, which is already stored or added, so that f becomes the next delta
// base.
func (u *Update) ReuseText(f File) { u.getSeries(f.Name).MarkRecent(f.Blob, nil) }

// StartAfter makes the next commit follow kept, whose commits must be stored. If kept is empty, the next commit is a
// root commit.
func (u *Update) StartAfter(kept Log) (err error) {
	u.parent = kept.Head()
	u.files, err = u.repo.readHeadFiles(kept)
	if err != nil || len(kept) > 0 {
		return err
	}
	if len(u.latestFiles) > 0 {
		// A rewrite from the root keeps the existing notices, even if the page's title has changed.
		u.files = slices.DeleteFunc(slices.Clone(u.latestFiles), func(f File) bool { return !isNotice(f) })
		return nil
	}
	for _, notice := range []struct{ name, text string }{{ReadmeFile, formatReadme(u.page)}, {licenseFile, formatLicense(u.page)}} {
		f, err := u.AddText(notice.name, []byte(notice.text))
		if err != nil {
			return err
		}
		u.files = append(u.files, f)
	}
	return nil
}

// Commit appends the commit for r, whose files must be stored or added.
func (u *Update) Commit(r Revision) (Commit, error) {
	if err := u.ensureStarted(); err != nil {
		return Commit{}, err
	}
	commit := Commit{Revision: r.Canonicalize()}
	files := getNextFiles(u.files, commit.Revision)
	commit.Files = getOwnFiles(u.files, files, commit.Revision)
	u.files = files

	var err error
	if commit.Tree, err = u.encodeTree(files); err != nil {
		return Commit{}, err
	}
	if !u.hasObject(commit.Tree) {
		u.added[commit.Tree] = true
		u.writer.AddTree(commit.Tree, u.buffer.data.Bytes())
		for _, f := range files {
			u.added[f.Blob] = true
		}
	}

	if commit.Hash, err = u.encodeCommit(commit.Revision, commit.Tree); err != nil {
		return Commit{}, err
	}
	if !u.stored[commit.Hash].Valid() {
		u.writer.AddCommit(commit.Hash, u.buffer.data.Bytes())
	}
	u.parent = commit.Hash
	return commit, u.writer.Err()
}

// encodeTree encodes the tree of files into u.buffer, and returns its hash.
func (u *Update) encodeTree(files []File) (plumbing.Hash, error) {
	err := newTree(files).Encode(u.buffer.reset())
	return pack.Hash(plumbing.TreeObject, u.buffer.data.Bytes()), err
}

// encodeCommit encodes the next commit into u.buffer, and returns its hash.
func (u *Update) encodeCommit(canonical Revision, tree plumbing.Hash) (plumbing.Hash, error) {
	err := newCommit(canonical, tree, u.parent).Encode(u.buffer.reset())
	return pack.Hash(plumbing.CommitObject, u.buffer.data.Bytes()), err
}

func (u *Update) hasObject(hash plumbing.Hash) bool {
	_, added := u.added[hash]
	return added || u.stored[hash].Valid()
}

// HasUnusedText reports whether a text was added that no commit uses. If so, the caller must prune the repository.
func (u *Update) HasUnusedText() bool {
	for _, used := range u.added {
		if !used {
			return true
		}
	}
	return false
}

// Finish stores the objects durably.
func (u *Update) Finish() error {
	if !u.isStarted {
		return nil
	}
	packs, err := u.repo.installPacks(u.writer)
	// If nothing was added, the new pack has the same name as the extended one, and must not be deleted.
	if err == nil && u.extendedPack.Path != "" && !containsPath(packs, u.extendedPack.Path) {
		err = u.extendedPack.Remove()
	}
	return err
}

// containsPath reports whether path is the pack file or the index of one of packs.
func containsPath(packs []pack.File, path string) bool {
	return slices.ContainsFunc(packs, func(p pack.File) bool { return p.Path == path || p.IndexPath() == path })
}

// objectBuffer is a plumbing.EncodedObject with a reusable buffer, for go-git to encode into.
type objectBuffer struct {
	plumbing.MemoryObject
	data bytes.Buffer
}

func (b *objectBuffer) reset() *objectBuffer {
	b.data.Reset()
	return b
}

func (b *objectBuffer) Writer() (io.WriteCloser, error) { return b, nil }
func (b *objectBuffer) Write(p []byte) (int, error)     { return b.data.Write(p) }
