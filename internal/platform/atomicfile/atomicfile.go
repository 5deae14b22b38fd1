// Package atomicfile writes files so that after a crash each has either its complete new content or its old content.
// Start with [Replace].
package atomicfile

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// These are the permissions of new directories and files, before the umask. Other users still cannot read those in the
// data directory, because that directory denies them access.
const (
	DirMode  = 0o755
	FileMode = 0o644
)

// Write creates the file at path and syncs it to disk. It is not atomic, so use it only for a file that has no readers
// yet.
func Write(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, FileMode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Replace atomically sets the content of the file at path to data. It writes a temporary file in tempDir, which must be
// on the same file system, and renames it.
func Replace(path, tempDir string, data []byte) error {
	tempPath := filepath.Join(tempDir, "tmp_"+rand.Text())
	err := Write(tempPath, data)
	if err == nil {
		err = Move(tempPath, path)
	}
	if err != nil {
		_ = os.Remove(tempPath) // The first error is more useful.
	}
	return err
}

// Move renames the file or directory oldPath to newPath, and creates the missing parent directories of newPath.
func Move(oldPath, newPath string) error {
	if err := os.MkdirAll(filepath.Dir(newPath), DirMode); err != nil {
		return err
	}
	return os.Rename(oldPath, newPath)
}

// SyncDir makes the renames into the directory at path durable. Call it before writing anything that refers to the
// renamed files.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync a directory.
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}
