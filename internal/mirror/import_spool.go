package mirror

import (
	"cmp"
	"iter"
	"os"
	"slices"

	"github.com/wikiflow/wikiflow/internal/git/repo"
)

// maxSpoolBufferSize is the number of bytes that a revisionSpool buffers in memory before it writes them to its file.
const maxSpoolBufferSize = 2 << 20

// revisionSpool holds the revisions of one page, without their texts, until all of them have been read. An export is sorted
// by revision ID and commits by timestamp, so the last revision may become the first commit. Only a small index stays
// in memory, which lets a history have millions of revisions.
type revisionSpool struct {
	tempDir string
	// file is nil until the buffer has been flushed for the first time.
	file *os.File
	// flushedSize is the size of file, and therefore the offset at which buffer starts.
	flushedSize int64
	buffer      []byte
	index       []spoolEntry
}

// spoolEntry has the sort key of one revision and the location of its record.
type spoolEntry struct {
	time, id int64
	offset   int64
	size     int32
}

func (s *revisionSpool) add(revision repo.Revision) (err error) {
	start := len(s.buffer)
	s.buffer = appendEditFields(s.buffer, revision.Edit)
	s.buffer = appendBool(s.buffer, revision.Missing)
	for _, file := range revision.Files {
		s.buffer = append(appendField(s.buffer, file.Name), file.Blob[:]...)
	}
	s.index = append(s.index, spoolEntry{
		time:   max(revision.Time, 0),
		id:     revision.ID,
		offset: s.flushedSize + int64(start),
		size:   int32(len(s.buffer) - start),
	})
	if len(s.buffer) < maxSpoolBufferSize {
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.tempDir, "spool"); err != nil {
			return err
		}
	}
	_, err = s.file.Write(s.buffer)
	s.flushedSize += int64(len(s.buffer))
	s.buffer = s.buffer[:0]
	return err
}

// readSorted yields the revisions in commit order: by timestamp, then by ID. Revisions with the same ID are merged into
// one.
func (s *revisionSpool) readSorted() iter.Seq2[repo.Revision, error] {
	slices.SortStableFunc(s.index, func(a, b spoolEntry) int { return cmp.Compare(a.id, b.id) })
	// Give all entries with one ID the same timestamp, so that they stay adjacent in the second sort.
	for i := 1; i < len(s.index); i++ {
		if s.index[i].id == s.index[i-1].id {
			s.index[i].time = s.index[i-1].time
		}
	}
	slices.SortStableFunc(s.index, func(a, b spoolEntry) int { return cmp.Compare(a.time, b.time) })
	return func(yield func(repo.Revision, error) bool) {
		remaining := s.index
		for len(remaining) > 0 {
			count := 1
			for count < len(remaining) && remaining[count].id == remaining[0].id {
				count++
			}
			revision, err := s.readMerged(remaining[:count])
			if !yield(revision, err) || err != nil {
				return
			}
			remaining = remaining[count:]
		}
	}
}

// readMerged reads and merges entries, which all have the same revision ID.
func (s *revisionSpool) readMerged(entries []spoolEntry) (repo.Revision, error) {
	revision, err := s.readRevision(entries[0])
	if err != nil {
		return repo.Revision{}, err
	}
	for _, entry := range entries[1:] {
		duplicate, err := s.readRevision(entry)
		if err != nil {
			return repo.Revision{}, err
		}
		revision, _ = mergeRevisions(revision, duplicate)
	}
	return revision, nil
}

func (s *revisionSpool) readRevision(entry spoolEntry) (repo.Revision, error) {
	var record []byte
	if entry.offset >= s.flushedSize {
		record = s.buffer[entry.offset-s.flushedSize:][:entry.size]
	} else {
		record = make([]byte, entry.size)
		if _, err := s.file.ReadAt(record, entry.offset); err != nil {
			return repo.Revision{}, err
		}
	}
	revision := repo.Revision{ID: entry.id, Time: entry.time}
	fields := recordReader(record)
	fields.readEditFields(&revision.Edit)
	revision.Missing = fields.readBool()
	for len(fields) > 0 {
		file := repo.File{Name: fields.readString()}
		copy(file.Blob[:], fields.readFixed(len(file.Blob)))
		revision.Files = append(revision.Files, file)
	}
	return revision, nil
}

func (s *revisionSpool) close() { removeTempFile(s.file) }
