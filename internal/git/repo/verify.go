package repo

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/wikiflow/wikiflow/internal/git/pack"
)

// DamageError reports that a file of the repository at Dir is corrupt, truncated or missing.
type DamageError struct {
	Dir   string
	Cause error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("cannot read the repository %s: %v; "+
		"run wikiflow mirror with the page's URL to rebuild the mirror, and add -o to repair its working clone", e.Dir, e.Cause)
}

func (e *DamageError) Unwrap() error { return e.Cause }

// IsDamaged reports whether an operation on r has returned a DamageError since it was opened or rebuilt.
func (r *Repo) IsDamaged() bool { return r.isDamaged }

// wrapDamage converts an error that wraps pack.ErrDamaged to a DamageError, and marks r as damaged. It returns other
// errors unchanged.
func (r *Repo) wrapDamage(err error) error {
	if _, isWrapped := errors.AsType[*DamageError](err); isWrapped || !errors.Is(err, pack.ErrDamaged) {
		return err
	}
	r.isDamaged = true
	return &DamageError{Dir: r.dir, Cause: err}
}

func (r *Repo) wrapReadError(subject string, err error) error {
	return r.wrapDamage(pack.ClassifyReadError(subject, err))
}

// RequireMain returns a DamageError if the repository exists but log, the history of Main, is empty. A repository is
// always created together with that ref.
func (r *Repo) RequireMain(log Log) error {
	if len(log) > 0 || r.pendingDir != "" {
		return nil
	}
	return r.wrapReadError(Main.String(), errors.New("the ref is missing or invalid"))
}

// Verify returns a DamageError unless HEAD and config are valid, every pack and index matches its checksum, and every
// object of Main and Draft is stored. It costs one SHA-1 pass over the files. It skips reading the commits in known, an
// earlier result of ReadLog that may be nil.
func (r *Repo) Verify(known Log) error {
	if r.pendingDir != "" {
		return nil
	}
	if err := r.openReader(); err != nil {
		return err
	}
	if err := r.reader.Verify(); err != nil {
		return r.wrapDamage(err)
	}
	if err := r.verifyHeadFile(); err != nil {
		return r.wrapReadError("HEAD", err)
	}
	if err := r.verifyConfig(); err != nil {
		return r.wrapReadError("config", err)
	}
	main, err := r.ReadLog(Main, known)
	if errors.Is(err, ErrForeignCommit) {
		return nil // A user's commit is not damage. The next sync reports it.
	}
	if err != nil {
		return err
	}
	if err := r.RequireMain(main); err != nil {
		return err
	}
	if err := r.verifyObjects(main); err != nil {
		return err
	}
	draft, err := r.ReadLog(Draft, nil)
	if err != nil {
		return err
	}
	return r.verifyObjects(draft)
}

// verifyObjects returns an error if an object that is reachable from log is not stored.
func (r *Repo) verifyObjects(log Log) error {
	headFiles, err := r.readHeadFiles(log) // README.md and LICENSE are in no revision's Files.
	verifyObject := func(hash plumbing.Hash) {
		if err == nil && !r.reader.Has(hash) {
			_, err = r.Load(hash) // Load verifies the hash of a loose object.
		}
	}
	for _, file := range headFiles {
		verifyObject(file.Blob)
	}
	for i := range log {
		verifyObject(log[i].Hash)
		verifyObject(log[i].Tree)
		for _, file := range log[i].Files {
			verifyObject(file.Blob)
		}
	}
	return err
}

func (r *Repo) verifyHeadFile() error {
	content, err := os.ReadFile(filepath.Join(r.dir, "HEAD"))
	if err == nil && string(content) != string(headContent) {
		return fmt.Errorf("it does not point to %s", Main)
	}
	return err
}

// verifyConfig checks the required options of the config file. It allows additional options that an operator has set.
func (r *Repo) verifyConfig() error {
	content, err := os.ReadFile(filepath.Join(r.dir, "config"))
	if err != nil || string(content) == configContent {
		return err
	}
	parsed := gitconfig.New()
	if err := gitconfig.NewDecoder(bytes.NewReader(content)).Decode(parsed); err != nil {
		return err
	}
	core := parsed.Section("core")
	if core.Option("repositoryformatversion") != "0" || core.Option("bare") != "true" || !parsed.Section("receive").HasOption("hideRefs") {
		return errors.New("core.repositoryformatversion, core.bare or receive.hideRefs is missing or invalid")
	}
	return nil
}
