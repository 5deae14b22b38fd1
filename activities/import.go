package activities

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"go.temporal.io/sdk/activity"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/workflows"
)

// StdinPath is the file name that selects standard input.
const StdinPath = "-"

// Imports implements the activity of the Import workflow for a single import command. It runs in that command's
// process, because no other process can read the command's pipes. It opens only the paths in Files, never a path
// received from Temporal.
type Imports struct {
	Manager *mirror.Manager
	TempDir string
	Files   []string
	Options mirror.ImportOptions
	// Report is called for each page and each skipped part of a file, never concurrently. A page may be reported more
	// than once.
	Report func(mirror.ImportResult)

	// attemptMu prevents an attempt that Temporal has timed out from running concurrently with its retry.
	attemptMu   sync.Mutex
	currentFile atomic.Pointer[openFile]
}

type openFile struct {
	index  int
	source *dump.File
}

// GetPosition returns the index of the current file and the number of bytes that have been read from it.
func (a *Imports) GetPosition() (index int, bytesRead int64) {
	if current := a.currentFile.Load(); current != nil {
		return current.index, current.source.BytesRead()
	}
	return 0, 0
}

// ImportFile imports one file. Its heartbeat contains the number of pages processed.
func (a *Imports) ImportFile(ctx context.Context, file workflows.ExportFile) (workflows.ImportProgress, error) {
	return runWithHeartbeat(ctx, func(ctx context.Context, reportCount func(int)) (progress workflows.ImportProgress, err error) {
		if file.Index < 0 || file.Index >= len(a.Files) {
			return progress, fmt.Errorf("file index %d is out of range for this command", file.Index)
		}
		a.attemptMu.Lock()
		defer a.attemptMu.Unlock()
		var progressMu sync.Mutex
		err = a.readFile(ctx, file.Index, func(page mirror.ImportResult) {
			progressMu.Lock()
			defer progressMu.Unlock()
			progress.Pages++
			if page.Err != nil {
				progress.FailedPages++
				page.Err = fmt.Errorf("%s: %w", file.Name, page.Err)
			}
			reportCount(progress.Pages)
			a.Report(page)
		})
		if err != nil && ctx.Err() == nil {
			// The pages before the error are stored, so the error is part of the result and the activity succeeds.
			progress.Errors = []string{file.Name + " " + err.Error()}
			return progress, nil
		}
		return progress, err
	})
}

// readFile imports the file at index. Its error messages are predicates, such as "cannot be opened", that the caller
// prefixes with the file's name.
func (a *Imports) readFile(ctx context.Context, index int, report func(mirror.ImportResult)) (err error) {
	file := os.Stdin
	if a.Files[index] != StdinPath {
		if file, err = os.Open(a.Files[index]); err != nil {
			return fmt.Errorf("cannot be opened: %w", errors.Unwrap(err))
		}
		defer file.Close()
	}
	if activity.GetInfo(ctx).Attempt > 1 {
		if _, err := file.Seek(0, io.SeekStart); err != nil && a.hasStartedFile(index) {
			return errors.New("was interrupted, and a pipe cannot be read twice; run the command again")
		}
	}
	source, err := dump.NewFile(file)
	if err != nil {
		return err
	}
	a.currentFile.Store(&openFile{index, source})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	export, err := source.Decompress(ctx, a.TempDir)
	if err != nil {
		return err
	}
	return a.Manager.Import(ctx, export, a.Options, report)
}

// hasStartedFile reports whether an earlier attempt has read from the file at index.
func (a *Imports) hasStartedFile(index int) bool {
	current := a.currentFile.Load()
	return current != nil && current.index == index
}
