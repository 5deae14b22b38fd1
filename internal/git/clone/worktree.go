package clone

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/index"

	"github.com/wikiflow/wikiflow/internal/git/pack"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
)

// checkClean returns an error if a file in the work tree or in the index differs from the checkout. entries lists the
// work tree.
func (c *workingClone) checkClean(entries []fs.DirEntry) error {
	newChangeError := func(name string) error {
		return fmt.Errorf("%s has local changes (%s); run git stash --all there, or choose another directory", c.directory, name)
	}
	isPresent := map[string]bool{}
	for _, entry := range entries {
		name := entry.Name()
		isPresent[name] = true
		if name == git.GitDirName {
			continue
		}
		if !entry.Type().IsRegular() || !slices.ContainsFunc(c.files, func(f repo.File) bool { return f.Name == name }) {
			return newChangeError(name)
		}
		content, err := os.ReadFile(filepath.Join(c.directory, name))
		if err != nil {
			return err
		}
		if !slices.Contains(c.files, repo.File{Name: name, Blob: pack.Hash(plumbing.BlobObject, content)}) {
			return newChangeError(name)
		}
	}
	staged, err := c.git.Storer.Index()
	if err != nil {
		return fmt.Errorf("%s: %w", c.directory, err)
	}
	for _, entry := range staged.Entries {
		if !slices.Contains(c.files, repo.File{Name: entry.Name, Blob: entry.Hash}) {
			return newChangeError(entry.Name)
		}
	}
	for _, f := range c.files {
		if !isPresent[f.Name] && !c.isCheckoutInterrupted {
			return newChangeError(f.Name)
		}
	}
	return nil
}

// checkOut updates the work tree, the index and the main branch to the commit target, whose tree has files. The clone
// must already have its objects.
func (c *workingClone) checkOut(mirror Mirror, target plumbing.Hash, files []repo.File) error {
	if err := c.setRef(pendingCheckoutRef, target); err != nil {
		return err
	}
	staged := &index.Index{Version: 2}
	for _, f := range files {
		content, err := mirror.Repo.Load(f.Blob)
		if err != nil {
			return err
		}
		if err := atomicfile.Replace(filepath.Join(c.directory, f.Name), c.getGitDir(), content); err != nil {
			return err
		}
		entry := &index.Entry{Name: f.Name, Hash: f.Blob, Mode: filemode.Regular, Size: uint32(len(content))}
		staged.Entries = append(staged.Entries, entry)
	}
	for _, old := range c.files {
		if !slices.ContainsFunc(files, func(f repo.File) bool { return f.Name == old.Name }) {
			if err := os.Remove(filepath.Join(c.directory, old.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	var encoded bytes.Buffer
	if err := index.NewEncoder(&encoded).Encode(staged); err != nil {
		return err
	}
	if err := c.replaceGitFile("index", encoded.Bytes()); err != nil {
		return err
	}
	isOrigin, err := c.ensureOrigin(mirror.Path)
	if err != nil {
		return err
	}
	if isOrigin {
		if err := c.setRef(upstreamRef, target); err != nil {
			return err
		}
	}
	return c.setRef(repo.Main, target)
}

func (c *workingClone) setRef(name plumbing.ReferenceName, hash plumbing.Hash) error {
	return c.replaceGitFile(name.String(), []byte(hash.String()+"\n"))
}
