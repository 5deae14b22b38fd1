package pack

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
)

// ErrDamaged is wrapped by the error for a file that is corrupt, truncated or missing. Its text continues a message
// that starts with the file's name.
var ErrDamaged = errors.New("is damaged")

// ClassifyReadError wraps err, the error from reading path, in ErrDamaged. It returns err unchanged if that does not
// indicate damage, as with a denied permission or a lack of file descriptors.
func ClassifyReadError(path string, err error) error {
	errno, isSystemError := errors.AsType[syscall.Errno](err)
	isEnvironmentError := isSystemError && errno != syscall.EIO && !errors.Is(errno, fs.ErrNotExist)
	if err == nil || errors.Is(err, ErrDamaged) || isEnvironmentError {
		return err
	}
	return fmt.Errorf("%s %w: %w", path, ErrDamaged, err)
}

// Verify checks each pack against the checksums in its trailer and in its index, without decompressing any object.
// OpenReader has already verified the indexes.
func (r *Reader) Verify() error {
	for _, p := range r.packs {
		if err := verifyChecksum(p.File, p.index.PackfileChecksum); err != nil {
			return ClassifyReadError(p.Name(), err)
		}
	}
	return nil
}

// Verify checks the checksums of the pack and its index; see Reader.Verify.
func (f File) Verify() error {
	reader, err := OpenReader([]File{f})
	if err != nil {
		return err
	}
	defer reader.Close()
	return reader.Verify()
}

func verifyChecksum(file *os.File, expected plumbing.Hash) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var computed, trailer plumbing.Hash
	contentSize := max(info.Size()-int64(len(trailer)), 0)
	digest := sha1.New()
	if _, err := io.Copy(digest, io.NewSectionReader(file, 0, contentSize)); err != nil {
		return err
	}
	digest.Sum(computed[:0])
	if _, err := file.ReadAt(trailer[:], contentSize); err != nil {
		return err
	}
	if computed != expected || trailer != expected {
		return errors.New("checksum mismatch")
	}
	return nil
}
