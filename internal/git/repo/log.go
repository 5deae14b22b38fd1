package repo

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// ErrEmpty is returned for a repository without a main branch.
var ErrEmpty = errors.New("the repository has no commits on main")

// Log is the history of a ref, oldest commit first.
type Log []Commit

// Head returns the hash of the last commit, or the zero hash if the log is empty.
func (l Log) Head() plumbing.Hash {
	if len(l) == 0 {
		return plumbing.ZeroHash
	}
	return l[len(l)-1].Hash
}

// Extends reports whether older is a prefix of l.
func (l Log) Extends(older Log) bool {
	return len(l) >= len(older) && l[:len(older)].Head() == older.Head()
}

// CountCommonCommits returns the length of the common prefix of l and other.
func (l Log) CountCommonCommits(other Log) (n int) {
	for n < min(len(l), len(other)) && l[n].Hash == other[n].Hash {
		n++
	}
	return n
}

// Contains reports whether the commit with the given hash is in the log.
func (l Log) Contains(hash plumbing.Hash) bool {
	return slices.ContainsFunc(l, func(c Commit) bool { return c.Hash == hash })
}

// IndexByID returns a map from each revision ID to its index in the log.
func (l Log) IndexByID() map[int64]int {
	indexByID := make(map[int64]int, len(l))
	for i := range l {
		indexByID[l[i].ID] = i
	}
	return indexByID
}

// ReadLog reads the history of the named ref. known is an earlier result, which may be nil or outdated. If its head is still
// in the history, only the newer commits are read.
func (r *Repo) ReadLog(name plumbing.ReferenceName, known Log) (Log, error) {
	hash, err := r.ReadRef(name)
	if err != nil {
		return nil, err
	}
	newer, reached, err := r.readCommits(hash, known.Head(), math.MaxInt)
	if !reached {
		known = nil
	}
	if err != nil || len(newer) == 0 {
		return known, err
	}
	return slices.Concat(known, newer), nil
}

// ReadHistory reads the full history of Main. It returns ErrEmpty if there is none.
func (r *Repo) ReadHistory() (Log, error) {
	log, err := r.ReadLog(Main, nil)
	if err == nil && len(log) == 0 {
		err = ErrEmpty
	}
	return log, err
}

// ReadCommitsSince returns the commits of Main after commit, and up to contextCount commits that end in commit. It reads no
// others. If commit is not on Main, after is the full history and upTo is empty.
func (r *Repo) ReadCommitsSince(commit plumbing.Hash, contextCount int) (after, upTo Log, err error) {
	head, err := r.ReadRef(Main)
	if err != nil {
		return nil, nil, err
	}
	after, reached, err := r.readCommits(head, commit, math.MaxInt)
	if err == nil && reached {
		upTo, _, err = r.readCommits(commit, plumbing.ZeroHash, contextCount)
	}
	return after, upTo, err
}

// readCommits follows parent links from head, and returns up to limit commits, oldest first.
// It stops at the commit until, which it excludes, and reports whether it has reached that commit.
func (r *Repo) readCommits(head, until plumbing.Hash, limit int) (log Log, reached bool, err error) {
	var parentTree plumbing.Hash // This is the tree of the oldest returned commit's parent.
	hash := head
	for !hash.IsZero() {
		revision, stored, err := r.readCommit(hash)
		if err != nil {
			return nil, false, err
		}
		if hash == until || len(log) == limit {
			parentTree = stored.TreeHash
			break
		}
		log = append(log, Commit{Revision: revision, Hash: hash, Tree: stored.TreeHash})
		hash = plumbing.ZeroHash
		if len(stored.ParentHashes) > 0 {
			hash = stored.ParentHashes[0]
		}
	}
	slices.Reverse(log)
	return log, hash == until, r.readOwnFiles(log, parentTree)
}

// readOwnFiles sets the Files of each commit in log. parentTree is the tree of the first commit's parent, or zero.
func (r *Repo) readOwnFiles(log Log, parentTree plumbing.Hash) (err error) {
	var parentFiles []File
	if !parentTree.IsZero() {
		if parentFiles, err = r.ReadTree(parentTree); err != nil {
			return err
		}
	}
	for i := range log {
		files, err := r.ReadTree(log[i].Tree)
		if err != nil {
			return err
		}
		log[i].Files = getOwnFiles(parentFiles, files, log[i].Revision)
		parentFiles = files
	}
	return nil
}

func (r *Repo) readCommit(hash plumbing.Hash) (Revision, *object.Commit, error) {
	stored := &object.Commit{}
	if err := r.decodeStored(hash, stored); err != nil {
		return Revision{}, nil, err
	}
	revision, err := ParseCommit(stored)
	if err != nil {
		return Revision{}, nil, fmt.Errorf("%s: %w", r.dir, err)
	}
	return revision, stored, nil
}

// ReadTree returns the files of the tree with the given hash.
func (r *Repo) ReadTree(hash plumbing.Hash) ([]File, error) {
	tree := &object.Tree{}
	err := r.decodeStored(hash, tree)
	return ListTreeFiles(tree), err
}

// ReadHead returns the last commit of Main and all files of its tree. It returns ErrEmpty if there is none.
func (r *Repo) ReadHead() (plumbing.Hash, []File, error) {
	head, err := r.ReadRef(Main)
	if err != nil {
		return head, nil, err
	}
	if head.IsZero() {
		return head, nil, ErrEmpty
	}
	_, commit, err := r.readCommit(head)
	if err != nil {
		return head, nil, err
	}
	files, err := r.ReadTree(commit.TreeHash)
	return head, files, err
}

// readHeadFiles returns all files in the tree of log's last commit.
func (r *Repo) readHeadFiles(log Log) ([]File, error) {
	if len(log) == 0 {
		return nil, nil
	}
	return r.ReadTree(log[len(log)-1].Tree)
}

// listReachableObjects returns the type of every object that is reachable from the commits in logs.
func (r *Repo) listReachableObjects(logs ...Log) (map[plumbing.Hash]plumbing.ObjectType, error) {
	kinds := map[plumbing.Hash]plumbing.ObjectType{}
	for _, log := range logs {
		// README.md and LICENSE are in every tree, but in no revision's Files.
		files, err := r.readHeadFiles(log)
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			kinds[f.Blob] = plumbing.BlobObject
		}
		for _, commit := range log {
			kinds[commit.Hash] = plumbing.CommitObject
			kinds[commit.Tree] = plumbing.TreeObject
			for _, f := range commit.Files {
				kinds[f.Blob] = plumbing.BlobObject
			}
		}
	}
	return kinds, nil
}
