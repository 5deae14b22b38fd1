package repo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/wikiflow/wikiflow/internal/git/pack"
	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
)

const (
	// Main is the branch that holds the page's history.
	Main plumbing.ReferenceName = "refs/heads/main"
	// Draft holds a rewritten history until it is complete and can replace Main.
	Draft plumbing.ReferenceName = "refs/drafts/main"
)

// ErrMoved is returned if a ref no longer points to the commit that its writer has read.
var ErrMoved = errors.New("the repository changed while it was being written")

// configContent makes git reject every push, because a rewrite would prune the pushed commits.
const configContent = `[core]
	repositoryformatversion = 0
	bare = true
[receive]
	hideRefs = refs
`

const headContent = "ref: " + Main + "\n"

// goGitCacheSize limits go-git's cache of delta bases.
const goGitCacheSize = 32 * cache.MiByte

// Repo is a bare repository, which need not exist yet. The caller must ensure that only one goroutine, across all
// processes, writes to it at a time.
type Repo struct {
	dir     string
	tempDir string
	// pendingDir is the final path of a new repository, and is empty for an existing one. Until its first ref is set, a
	// new repository is in tempDir, so that readers never see it incomplete.
	pendingDir string
	storage    *filesystem.Storage
	reader     *pack.Reader
	isDamaged  bool
}

// Open opens the repository at dir. If dir does not exist, the repository is created with its first commit. tempDir
// receives incomplete files, and must be on the same file system.
func Open(dir, tempDir string) (*Repo, error) {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return &Repo{dir: dir, tempDir: tempDir}, err
	}
	return &Repo{pendingDir: dir, tempDir: tempDir}, nil
}

// Close closes the repository's files. It deletes a new repository in which no ref was set.
func (r *Repo) Close() {
	r.closePacks()
	if r.pendingDir != "" && r.dir != "" {
		_ = os.RemoveAll(r.dir) // The temporary directory is deleted when the process exits.
	}
}

// Dir returns the repository's git directory.
func (r *Repo) Dir() string { return r.dir }

// ReadRef returns the commit that the named ref points to, or the zero hash if the ref does not exist.
func (r *Repo) ReadRef(name plumbing.ReferenceName) (plumbing.Hash, error) {
	if r.pendingDir != "" {
		return plumbing.ZeroHash, nil
	}
	ref, err := r.getStorage().Reference(name)
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return plumbing.ZeroHash, nil
	}
	if err != nil {
		return plumbing.ZeroHash, r.wrapReadError(name.String(), err)
	}
	return ref.Hash(), nil
}

// SetRef moves the named ref from oldHash to newHash, or returns ErrMoved if it does not point to oldHash. The zero hash
// represents a ref that does not exist.
func (r *Repo) SetRef(name plumbing.ReferenceName, oldHash, newHash plumbing.Hash) error {
	current, err := r.ReadRef(name)
	switch {
	case err != nil:
		return err
	case current != oldHash:
		return ErrMoved
	case oldHash == newHash:
		return nil
	case newHash.IsZero():
		return r.getStorage().RemoveReference(name)
	}
	// go-git's SetReference truncates the file before it writes it, so a crash could leave the ref empty.
	if err := atomicfile.Replace(filepath.Join(r.dir, name.String()), r.tempDir, []byte(newHash.String()+"\n")); err != nil {
		return err
	}
	if r.pendingDir == "" {
		return nil
	}
	if err := atomicfile.Move(r.dir, r.pendingDir); err != nil {
		return err
	}
	r.closePacks()
	r.dir = r.pendingDir
	r.pendingDir = ""
	return nil
}

// Has reports whether the repository contains the object with the given hash.
func (r *Repo) Has(hash plumbing.Hash) bool {
	return r.getStorage().HasEncodedObject(hash) == nil
}

// Load returns the content of the object with the given hash, which the caller must not modify.
func (r *Repo) Load(hash plumbing.Hash) (data []byte, err error) {
	if err := r.openReader(); err != nil {
		return nil, err
	}
	data, err = r.reader.Load(hash)
	// Loose objects and reference deltas occur after git gc, or in a fetched repository.
	if errors.Is(err, pack.ErrUnsupportedStorage) {
		data, err = r.loadWithGoGit(hash)
	}
	if err != nil {
		return nil, r.wrapReadError("object "+hash.String(), err)
	}
	return data, nil
}

func (r *Repo) openReader() error {
	if r.reader != nil {
		return nil
	}
	packs, err := r.ListPacks()
	if err == nil {
		r.reader, err = pack.OpenReader(packs)
	}
	return r.wrapDamage(err)
}

// decodeStored loads the object with the given hash into destination, and verifies its hash.
func (r *Repo) decodeStored(hash plumbing.Hash, destination object.Object) error {
	data, err := r.Load(hash)
	if err != nil {
		return err
	}
	if err := decodeObject(data, destination); err != nil || destination.ID() != hash {
		return r.wrapReadError("object "+hash.String(), fmt.Errorf("content is not a %s with that hash", destination.Type()))
	}
	return nil
}

func decodeObject(data []byte, destination object.Object) error {
	var stored plumbing.MemoryObject
	stored.SetType(destination.Type())
	_, _ = stored.Write(data) // Writing to memory cannot fail.
	return destination.Decode(&stored)
}

// loadWithGoGit reads an object in any storage format. It is slower than pack.Reader.
func (r *Repo) loadWithGoGit(hash plumbing.Hash) ([]byte, error) {
	stored, err := r.getStorage().EncodedObject(plumbing.AnyObject, hash)
	if err != nil {
		return nil, err
	}
	content, err := stored.Reader()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	if err == nil && pack.Hash(stored.Type(), data) != hash {
		err = errors.New("content does not match the hash")
	}
	return data, err
}

// ListPacks returns the repository's packs.
func (r *Repo) ListPacks() ([]pack.File, error) {
	if r.dir == "" {
		return nil, nil
	}
	packs, err := pack.List(r.getPackDir())
	return packs, r.wrapDamage(err)
}

// GetPackDir returns the pack directory of gitDir.
func GetPackDir(gitDir string) string { return filepath.Join(gitDir, "objects", "pack") }

func (r *Repo) getPackDir() string { return GetPackDir(r.dir) }

// installPacks moves the packs of w into the repository and makes them durable. It creates the repository if necessary.
func (r *Repo) installPacks(w *pack.Writer) ([]pack.File, error) {
	if r.dir == "" {
		if err := r.createInTempDir(); err != nil {
			return nil, err
		}
	}
	r.closePacks()
	packs, err := w.Finish(r.getPackDir())
	if err != nil {
		return nil, err
	}
	return packs, atomicfile.SyncDir(r.getPackDir())
}

// createInTempDir creates an empty repository, which SetRef moves to pendingDir.
func (r *Repo) createInTempDir() (err error) {
	if r.dir, err = os.MkdirTemp(r.tempDir, "*.git"); err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(r.getPackDir(), atomicfile.DirMode),
		atomicfile.Write(filepath.Join(r.dir, "HEAD"), []byte(headContent)),
		atomicfile.Write(filepath.Join(r.dir, "config"), []byte(configContent)),
	)
}

func (r *Repo) getStorage() *filesystem.Storage {
	if r.storage == nil {
		fileSystem := osfs.New(r.dir, osfs.WithBoundOS())
		options := filesystem.Options{KeepDescriptors: true}
		r.storage = filesystem.NewStorageWithOptions(fileSystem, cache.NewObjectLRU(goGitCacheSize), options)
	}
	return r.storage
}

// closePacks closes the open packs, so that the next read lists the pack directory again.
func (r *Repo) closePacks() {
	if r.reader != nil {
		r.reader.Close()
		r.reader = nil
	}
	if r.storage != nil {
		_ = r.storage.Close() // The files are read-only.
		r.storage = nil
	}
}
