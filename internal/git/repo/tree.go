package repo

import (
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// getNextFiles returns the files of r's tree, sorted by name. parent has the files of the parent commit's tree.
// README.md and LICENSE are always inherited, and other files only if r's text is hidden or missing.
func getNextFiles(parent []File, r Revision) []File {
	files := make([]File, 0, len(parent)+len(r.Files))
	for _, old := range parent {
		_, isReplaced := r.FindBlob(old.Name)
		if isNotice(old) || !isReplaced && !r.IsComplete() {
			files = append(files, old)
		}
	}
	files = append(files, r.Files...)
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return files
}

// getOwnFiles is the inverse of getNextFiles: it returns the files of tree that belong to r and are not inherited from
// parent.
func getOwnFiles(parent, tree []File, r Revision) []File {
	var own []File
	for _, f := range tree {
		if !isNotice(f) && (r.IsComplete() || !slices.Contains(parent, f)) {
			own = append(own, f)
		}
	}
	return own
}

func newTree(files []File) *object.Tree {
	tree := &object.Tree{Entries: make([]object.TreeEntry, len(files))}
	for i, f := range files {
		tree.Entries[i] = object.TreeEntry{Name: f.Name, Mode: filemode.Regular, Hash: f.Blob}
	}
	return tree
}

// ListTreeFiles returns the entries of tree as files.
func ListTreeFiles(tree *object.Tree) []File {
	files := make([]File, len(tree.Entries))
	for i, entry := range tree.Entries {
		files[i] = File{Name: entry.Name, Blob: entry.Hash}
	}
	return files
}
