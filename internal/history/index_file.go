package history

import (
	"archive/zip"
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"os"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/history/blame"
)

// An index is stored as a zip archive, which provides checksums and lets a reader skip the tracer's state. The file is
// only a cache. The version in a member's name must change whenever the same commits would produce different content,
// which includes renaming an exported field, because gob stores field names.
const (
	indexMemberName = "study-2-" + unicode.Version + "-cite-" + cite.RulesVersion
	stateMemberName = "state-1-" + unicode.Version
)

// loadIndex reads the index at path, and the tracer if withTracer is set. It returns an empty index and no tracer if
// the file is missing, corrupt, or of another version.
func loadIndex(path string, withTracer bool) (idx *Index, tracer *blame.Tracer) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return &Index{}, nil
	}
	defer archive.Close()
	var tracerLoading errgroup.Group
	if withTracer {
		tracerLoading.Go(func() error {
			state, err := fs.ReadFile(archive, stateMemberName)
			if err == nil {
				tracer = blame.Restore(state)
			}
			return err
		})
	}
	encoded, err := fs.ReadFile(archive, indexMemberName)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&idx)
	}
	tracerErr := tracerLoading.Wait()
	if err != nil || tracerErr != nil {
		return &Index{}, nil
	}
	return idx, tracer
}

// save writes the index and the state of tracer to path. It does not call fsync, because the checksums detect a file that
// a crash has truncated.
func (idx *Index) save(path, tempDirectory string, tracer *blame.Tracer) error {
	file, err := os.CreateTemp(tempDirectory, "history-index")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(idx.writeArchive(file, tracer), file.Close()); err != nil {
		return err
	}
	// Remove the old file first, because ext4 starts writeback when a rename replaces a file.
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func (idx *Index) writeArchive(output io.Writer, tracer *blame.Tracer) error {
	// Encode the index concurrently with writing the tracer's state.
	var encoded bytes.Buffer
	var encoding errgroup.Group
	encoding.Go(func() error { return gob.NewEncoder(&encoded).Encode(idx) })
	archive := zip.NewWriter(output)
	stateErr := writeMember(archive, stateMemberName, tracer.AppendState(nil))
	if err := errors.Join(stateErr, encoding.Wait()); err != nil {
		return err
	}
	if err := writeMember(archive, indexMemberName, encoded.Bytes()); err != nil {
		return err
	}
	return archive.Close()
}

func writeMember(archive *zip.Writer, name string, content []byte) error {
	member, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
	if err != nil {
		return err
	}
	_, err = member.Write(content)
	return err
}
