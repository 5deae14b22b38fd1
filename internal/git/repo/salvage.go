package repo

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/wikiflow/wikiflow/internal/git/pack"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Salvage holds the objects that can still be read from a damaged repository. It does not modify the repository; see
// Rebuild.
type Salvage struct {
	// Head is the commit that main pointed to before the damage. It is zero if that is unknown.
	Head plumbing.Hash

	repo    *Repo
	objects *pack.Salvage
	commits map[plumbing.Hash]salvagedCommit
	trees   map[plumbing.Hash][]File
	blobs   map[textChecksum]plumbing.Hash
	// notices maps README.md and LICENSE to the first blob in that file's format. It is used if no tree is readable.
	notices map[string]plumbing.Hash
}

type salvagedCommit struct {
	Commit
	parent plumbing.Hash
}

// textChecksum has the fields by which a wiki's revision list identifies a text.
type textChecksum struct {
	sha1 string
	size int
}

func computeChecksum(text []byte) textChecksum {
	digest := sha1.Sum(text)
	return textChecksum{hex.EncodeToString(digest[:]), len(text)}
}

// Salvage reads all packs and loose objects of the repository. recordedHead is the head that the store has recorded, or
// the zero hash. If Main is missing or points to an unreadable commit, Head is recordedHead or its newest descendant.
func (r *Repo) Salvage(recordedHead plumbing.Hash) (*Salvage, error) {
	s := &Salvage{
		repo:    r,
		commits: map[plumbing.Hash]salvagedCommit{},
		trees:   map[plumbing.Hash][]File{},
		blobs:   map[textChecksum]plumbing.Hash{},
		notices: map[string]plumbing.Hash{},
	}
	s.objects = pack.NewSalvage(s.indexObject)
	if err := s.AddRepo(r); err != nil {
		return nil, err
	}
	head, err := r.ReadRef(Main)
	if err != nil && !errors.Is(err, pack.ErrDamaged) {
		return nil, err
	}
	s.Head = s.selectHead(head, recordedHead)
	return s, nil
}

// selectHead returns the most likely head before the damage. refHead is the value of Main. Either argument may be zero.
func (s *Salvage) selectHead(refHead, recordedHead plumbing.Hash) plumbing.Hash {
	if _, isReadable := s.commits[refHead]; isReadable {
		return refHead
	}
	head := cmp.Or(recordedHead, refHead)
	if head.IsZero() && len(s.commits) > 0 {
		return slices.MaxFunc(slices.Collect(maps.Values(s.commits)), compareCommits).Hash
	}
	// The store may be older than the repository.
	return s.findNewestDescendant(head)
}

// findNewestDescendant returns the newest readable commit that descends from ancestor, or ancestor itself. A newer
// commit whose parent is unreadable is assumed to be a descendant.
func (s *Salvage) findNewestDescendant(ancestor plumbing.Hash) plumbing.Hash {
	ancestorCommit, isAncestorReadable := s.commits[ancestor]
	newest := ancestor
	isDescendant := map[plumbing.Hash]bool{ancestor: !ancestor.IsZero()}
	// In this order, each parent precedes its children.
	for _, commit := range slices.SortedFunc(maps.Values(s.commits), compareCommits) {
		_, hasParent := s.commits[commit.parent]
		followsGap := !hasParent && !commit.parent.IsZero() && isAncestorReadable && commit.Compare(ancestorCommit.Edit) > 0
		if isDescendant[commit.parent] || followsGap {
			newest = commit.Hash
			isDescendant[commit.Hash] = true
		}
	}
	return newest
}

func compareCommits(a, b salvagedCommit) int {
	return cmp.Or(a.Compare(b.Edit), bytes.Compare(a.Hash[:], b.Hash[:]))
}

// AddRepo adds the readable objects of other, which is a copy of the repository.
func (s *Salvage) AddRepo(other *Repo) error {
	paths, err := pack.ListPaths(other.getPackDir())
	if err != nil && !errors.Is(err, pack.ErrDamaged) {
		return err
	}
	for _, path := range paths {
		if err := s.objects.AddPack(path); err != nil {
			return err
		}
	}
	looseObjectNames, _ := fs.Glob(os.DirFS(other.dir), "objects/??/*") // Glob fails only for an invalid pattern.
	for _, name := range looseObjectNames {
		path := filepath.Join(other.dir, name)
		if err := pack.ClassifyReadError(path, s.addLooseObject(path)); err != nil && !errors.Is(err, pack.ErrDamaged) {
			return err
		}
	}
	return nil
}

func (s *Salvage) addLooseObject(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	reader, err := objfile.NewReader(bytes.NewReader(content))
	if err != nil {
		return err
	}
	defer reader.Close()
	kind, _, err := reader.Header()
	if err != nil {
		return err
	}
	data, err := io.ReadAll(reader)
	if err == nil {
		s.objects.Add(kind, data)
	}
	return err
}

// indexObject adds an object that has become readable to the map for its type.
func (s *Salvage) indexObject(kind plumbing.ObjectType, hash plumbing.Hash, data []byte) {
	switch kind {
	case plumbing.CommitObject:
		var commit object.Commit
		if decodeObject(data, &commit) != nil {
			return
		}
		if revision, err := ParseCommit(&commit); err == nil {
			s.commits[hash] = salvagedCommit{Revision: revision, Hash: hash, Tree: commit.TreeHash, parent: cmp.Or(commit.ParentHashes...)}
		}
	case plumbing.TreeObject:
		var tree object.Tree
		if decodeObject(data, &tree) == nil {
			s.trees[hash] = ListTreeFiles(&tree)
		}
	case plumbing.BlobObject:
		s.blobs[computeChecksum(data)] = hash
		if name, isNotice := identifyNotice(data); isNotice && s.notices[name].IsZero() {
			s.notices[name] = hash
		}
	}
}

// IsComplete reports whether every object of Head's history is readable.
func (s *Salvage) IsComplete() bool {
	isUnreadable := func(file File) bool { return !s.objects.Has(file.Blob) }
	chain := s.listAncestors()
	for _, commit := range chain {
		if files, found := s.trees[commit.Tree]; !found || slices.ContainsFunc(files, isUnreadable) {
			return false
		}
	}
	return len(chain) > 0 && chain[0].parent.IsZero()
}

// HasTexts reports whether each slot of listed has a readable blob with the slot's checksum.
func (s *Salvage) HasTexts(listed wiki.Revision) bool {
	return !slices.ContainsFunc(listed.Slots, func(slot wiki.Slot) bool { return s.findBlob(slot).IsZero() })
}

func (s *Salvage) findBlob(slot wiki.Slot) plumbing.Hash {
	return s.blobs[textChecksum{slot.SHA1, slot.Size}]
}

// listAncestors returns Head and its ancestors back to the first unreadable one, oldest first.
func (s *Salvage) listAncestors() (chain []salvagedCommit) {
	for commit, found := s.commits[s.Head]; found; commit, found = s.commits[commit.parent] {
		chain = append(chain, commit)
	}
	slices.Reverse(chain)
	return chain
}

// listCommits returns one readable commit for each revision, oldest first. Before an unreadable ancestor of Head, a
// commit of Main cannot be distinguished from a commit of Draft, so either may be returned.
func (s *Salvage) listCommits() []salvagedCommit {
	chain := s.listAncestors()
	if len(chain) > 0 && chain[0].parent.IsZero() {
		return chain
	}
	earlier := slices.SortedFunc(maps.Values(s.commits), compareCommits)
	earlier = slices.DeleteFunc(earlier, func(commit salvagedCommit) bool { return len(chain) > 0 && commit.Compare(chain[0].Edit) >= 0 })
	earlier = slices.CompactFunc(earlier, func(a, b salvagedCommit) bool { return a.ID == b.ID })
	return append(earlier, chain...)
}
