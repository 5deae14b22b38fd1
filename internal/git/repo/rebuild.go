package repo

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/pack"
	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// ErrWouldLoseText is returned by Rebuild if the damaged repository may hold the only copy of a text that it cannot restore.
var ErrWouldLoseText = errors.New("a rebuild would discard text that the wiki does not have")

// Upstream supplies from the wiki what a Salvage lacks. The zero value is sufficient if the salvage is complete.
type Upstream struct {
	Page wiki.Page
	// Titles are the titles that README.md may have contained, the most likely first.
	Titles []string
	// Revisions is the page's full revision list.
	Revisions []wiki.Revision
	// FetchSlots returns the texts of Revisions[index].
	FetchSlots func(index int) ([]wiki.Slot, error)
}

// Rebuild is a reconstructed history that has not yet replaced the damaged one; see Install.
type Rebuild struct {
	// Log ends in Salvage.Head, unless the wiki has changed, hidden or lost something that the history needs.
	Log Log

	salvage  *Salvage
	upstream Upstream
	update   *Update
	// indexByRevisionID maps a revision ID to its index in upstream.Revisions.
	indexByRevisionID map[int64]int
	// previousFiles is the tree of the previous commit as it was before the damage.
	previousFiles []File
	// assignedBlobs has the blobs whose revision is known.
	assignedBlobs map[plumbing.Hash]bool

	hasLostText, hasFetchError bool
}

// Rebuild reconstructs the history up to s.Head in the temporary directory. It reuses the objects recovered from the
// damaged repository where possible, and omits content that upstream.Revisions marks as hidden. The caller must call
// Discard on the result.
func (s *Salvage) Rebuild(upstream Upstream) (*Rebuild, error) {
	update, err := s.repo.NewUpdate(upstream.Page)
	if err != nil {
		return nil, err
	}
	update.isStarted = true // This prevents the update from extending a damaged pack.
	b := &Rebuild{
		salvage:           s,
		upstream:          upstream,
		update:            update,
		indexByRevisionID: map[int64]int{},
		assignedBlobs:     map[plumbing.Hash]bool{},
	}
	for index, revision := range upstream.Revisions {
		b.indexByRevisionID[revision.ID] = index
	}
	if err := b.writeHistory(); err != nil {
		if b.hasFetchError && os.MkdirAll(s.repo.getPackDir(), atomicfile.DirMode) == nil {
			_ = update.Finish() // Keep the fetched texts for the next attempt. If this fails, it fetches them again.
		}
		b.Discard()
		return nil, err
	}
	return b, nil
}

// Discard deletes the packs that Install has not moved. It is safe to call after Install.
func (b *Rebuild) Discard() { b.update.Discard() }

func (b *Rebuild) writeHistory() error {
	commits := b.salvage.listCommits()
	if err := b.writeNotices(commits); err != nil {
		return err
	}
	var previous plumbing.Hash
	for _, commit := range commits {
		if commit.parent != previous {
			if err := b.fillGap(commit.parent, &commit.Edit); err != nil {
				return err
			}
		}
		if err := b.writeRevision(commit.Commit); err != nil {
			return err
		}
		previous = commit.Hash
	}
	if len(commits) == 0 || previous != b.salvage.Head {
		if err := b.fillGap(b.salvage.Head, nil); err != nil {
			return err
		}
	}
	for _, blob := range b.salvage.blobs {
		if b.hasLostText && !b.assignedBlobs[blob] {
			return fmt.Errorf("%w: the revision of blob %s is unknown", ErrWouldLoseText, blob)
		}
	}
	return nil
}

// fillGap replaces unreadable commits with the upstream revisions that follow b.Log and precede next, which is nil at
// the end of the history. It stops as soon as b.Log ends in expectedHead.
func (b *Rebuild) fillGap(expectedHead plumbing.Hash, next *wiki.Edit) error {
	for _, listed := range b.upstream.Revisions {
		hasReachedHead := len(b.Log) > 0 && b.Log.Head() == expectedHead
		hasReachedNext := next != nil && (listed.ID == next.ID || listed.Compare(*next) > 0)
		if hasReachedHead || hasReachedNext {
			break
		}
		if len(b.Log) > 0 && listed.Compare(b.Log[len(b.Log)-1].Edit) <= 0 {
			continue
		}
		if err := b.writeRevision(Commit{Edit: listed.Edit, Hash: expectedHead}); err != nil {
			return err
		}
	}
	return nil
}

// writeRevision recreates the commit original. If that commit is unreadable, original.Tree is zero and original.Hash is
// the hash that it may have had.
func (b *Rebuild) writeRevision(original Commit) (err error) {
	revision := original.Revision
	originalFiles, hasTree := b.salvage.trees[original.Tree]
	var listed wiki.Revision
	if index, isListed := b.indexByRevisionID[revision.ID]; isListed {
		listed = b.upstream.Revisions[index]
		revision.Hidden |= listed.Hidden
	}
	for _, file := range originalFiles {
		b.assignedBlobs[file.Blob] = true
	}
	switch {
	case revision.Hidden.Has(wiki.HiddenText):
		// Hidden text is not restored.
	case hasTree:
		err = b.restoreFiles(&revision, getOwnFiles(b.previousFiles, originalFiles, original.Revision))
	case !original.Missing:
		err = b.restoreListedFiles(&revision, original, listed.Slots)
	}
	if err != nil {
		return err
	}
	commit, err := b.update.Commit(revision)
	if err != nil {
		return err
	}
	b.Log = append(b.Log, commit)
	b.previousFiles = originalFiles
	if !hasTree {
		b.previousFiles = b.update.files
	}
	// The other trees of a pack are deltas against one tree, so recreating that tree makes them readable.
	if b.salvage.objects.IsMissingBase(commit.Tree) {
		if _, err := b.update.encodeTree(b.update.files); err != nil {
			return err
		}
		b.salvage.objects.Add(plumbing.TreeObject, b.update.buffer.data.Bytes())
	}
	return nil
}

// restoreListedFiles is like restoreFiles for a revision whose tree is unreadable. It derives the files from the
// upstream slots.
func (b *Rebuild) restoreListedFiles(revision *Revision, original Commit, slots []wiki.Slot) error {
	files := make([]File, len(slots))
	for i, slot := range slots {
		files[i] = File{Name: GetFileName(slot), Blob: b.salvage.findBlob(slot)}
	}
	if len(files) == 0 { // The wiki has lost the text, or does not list the revision.
		files = []File{{Name: mainFileStem + extensionByModel["wikitext"]}}
		if i := slices.IndexFunc(b.previousFiles, func(file File) bool { return isSameSlot(file.Name, mainFileStem) }); i >= 0 {
			files[0].Name = b.previousFiles[i].Name
		}
	}
	if len(files) == 1 && files[0].Blob.IsZero() {
		if err := b.searchBlob(original, &files[0]); err != nil {
			return err
		}
	}
	return b.restoreFiles(revision, files)
}

// searchBlob sets file.Blob to the readable blob that reproduces the hash of original, if there is one. It does nothing
// if the wiki can supply the text.
func (b *Rebuild) searchBlob(original Commit, file *File) error {
	if text, err := b.fetchText(original.ID, file.Name); err != nil || text != nil {
		return err
	}
	revision := original.Canonicalize()
	for _, blob := range b.salvage.blobs {
		revision.Files = []File{{Name: file.Name, Blob: blob}}
		tree, err := b.update.encodeTree(getNextFiles(b.update.files, revision))
		if err != nil {
			return err
		}
		isMatch := tree == original.Tree
		if original.Tree.IsZero() {
			hash, err := b.update.encodeCommit(revision, tree)
			if err != nil {
				return err
			}
			isMatch = hash == original.Hash
		}
		if isMatch {
			file.Blob = blob
			break
		}
	}
	return nil
}

// restoreFiles writes the texts of files, and adds them to revision. A file's Blob is zero if it is unknown.
func (b *Rebuild) restoreFiles(revision *Revision, files []File) error {
	for _, file := range files {
		if !b.update.hasObject(file.Blob) {
			text, found, err := b.findText(revision.ID, file)
			if err != nil {
				return err
			}
			if !found {
				revision.Missing = true
				b.hasLostText = true
				continue
			}
			if file, err = b.writeText(file.Name, text); err != nil {
				return err
			}
		}
		b.update.ReuseText(file)
		revision.Files = append(revision.Files, file)
	}
	return nil
}

// findText returns the content of file from the salvage, or else from the wiki. found is false if neither has it.
func (b *Rebuild) findText(revisionID int64, file File) (text []byte, found bool, err error) {
	text, err = b.salvage.objects.Load(file.Blob)
	if !errors.Is(err, plumbing.ErrObjectNotFound) {
		return text, err == nil, err
	}
	text, err = b.fetchText(revisionID, file.Name)
	if err != nil || text != nil {
		return text, err == nil, err
	}
	if b.salvage.objects.HasUnresolvedDelta(file.Blob) {
		return nil, false, fmt.Errorf("%w: revision %d is a delta against a destroyed object", ErrWouldLoseText, revisionID)
	}
	return nil, false, nil
}

// fetchText fetches the text of the slot that fileName represents. It returns nil if the wiki does not have the text.
func (b *Rebuild) fetchText(revisionID int64, fileName string) ([]byte, error) {
	index, isListed := b.indexByRevisionID[revisionID]
	if !isListed || len(b.upstream.Revisions[index].Slots) == 0 {
		return nil, nil
	}
	slots, err := b.upstream.FetchSlots(index)
	b.hasFetchError = err != nil
	for _, slot := range slots {
		if !slot.Missing && isSameSlot(GetFileName(slot), fileName) {
			return append([]byte{}, slot.Text...), nil
		}
	}
	return nil, err
}

func (b *Rebuild) writeText(name string, text []byte) (File, error) {
	file, err := b.update.AddText(name, text)
	if err != nil {
		return File{}, err
	}
	b.assignedBlobs[file.Blob] = true
	if b.salvage.objects.IsMissingBase(file.Blob) {
		b.salvage.objects.Add(plumbing.BlobObject, text)
	} else if !b.salvage.objects.Has(file.Blob) {
		b.salvage.blobs[computeChecksum(text)] = file.Blob // A later revert to this text then needs no fetch.
	}
	return file, nil
}

// writeNotices restores README.md and LICENSE, on which the hash of every commit depends.
func (b *Rebuild) writeNotices(commits []salvagedCommit) error {
	page := b.upstream.Page
	candidates := map[string][]string{licenseFile: {formatLicense(page), formatLicense(wiki.Page{PageKey: page.PageKey})}}
	for _, title := range append(slices.Clip(b.upstream.Titles), page.Title) {
		candidates[ReadmeFile] = append(candidates[ReadmeFile], formatReadme(wiki.Page{PageKey: page.PageKey, Title: title}))
	}
	expected := maps.Clone(b.salvage.notices)
	for _, commit := range commits {
		for _, file := range b.salvage.trees[commit.Tree] {
			expected[file.Name] = file.Blob
		}
	}
	for _, name := range []string{ReadmeFile, licenseFile} {
		text, err := b.salvage.objects.Load(expected[name])
		if err != nil {
			index := slices.IndexFunc(candidates[name], func(candidate string) bool {
				return pack.Hash(plumbing.BlobObject, []byte(candidate)) == expected[name]
			})
			text = []byte(candidates[name][max(index, 0)])
		}
		file, err := b.writeText(name, text)
		if err != nil {
			return err
		}
		b.update.files = append(b.update.files, file)
	}
	return nil
}

// Install replaces Main and all objects of the repository with the rebuilt history. It deletes the damaged files last,
// so a crash loses nothing. It never writes to those files, because clones have hard links to them.
func (b *Rebuild) Install() error {
	r := b.salvage.repo
	if len(b.Log) == 0 {
		return ErrEmpty
	}
	if err := os.MkdirAll(r.getPackDir(), atomicfile.DirMode); err != nil {
		return err
	}
	packs, err := r.installPacks(b.update.writer)
	if err != nil {
		return err
	}
	files := map[string]string{"HEAD": string(headContent), Main.String(): b.Log.Head().String() + "\n"}
	if r.verifyConfig() != nil {
		files["config"] = configContent
	}
	for name, content := range files {
		if err := atomicfile.Replace(filepath.Join(r.dir, name), r.tempDir, []byte(content)); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(filepath.Join(r.dir, Draft.String())); err != nil {
		return err
	}
	if err := r.filterPackedRefs(b.Log); err != nil {
		return err
	}
	if err := atomicfile.SyncDir(filepath.Dir(filepath.Join(r.dir, Main.String()))); err != nil {
		return err
	}
	r.isDamaged = false
	return RemoveObjectsExcept(r.dir, packs)
}
