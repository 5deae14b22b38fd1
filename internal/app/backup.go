package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
)

// Backup copies the store and the repositories to outputDirectory, which must not exist. The directory appears only when it is complete.
func (a *App) Backup(ctx context.Context, outputDirectory string) (mirror.BackupResult, error) {
	_, err := os.Lstat(outputDirectory)
	if err == nil {
		return mirror.BackupResult{}, fmt.Errorf("%s already exists; a backup needs a new directory", outputDirectory)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return mirror.BackupResult{}, err
	}
	tempDirectory := outputDirectory + ".incomplete-" + a.Dir.ProcessID
	defer os.RemoveAll(tempDirectory)
	result, err := a.Manager.Backup(ctx, tempDirectory, PrepareBackup)
	if err != nil {
		return result, err
	}
	return result, atomicfile.Move(tempDirectory, outputDirectory)
}
