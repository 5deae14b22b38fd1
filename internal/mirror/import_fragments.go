package mirror

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// maxFragmentSize is the size in bytes above which a <page> element is written immediately instead of being
	// spooled.
	maxFragmentSize = 32 << 20
	// A spool is flushed when it reaches either limit. The first bounds its file, in bytes, and the second the entries
	// of its index.
	maxFragmentSpoolSize  = 1 << 30
	maxFragmentSpoolCount = 1 << 20
)

// fragmentSpool collects, in a temporary file, the revisions of pages that are split over many <page> elements
// (fragments), as in a dump that is sorted by timestamp. It is not safe for concurrent use.
type fragmentSpool struct {
	tempDir string
	file    *os.File
	writer  *bufio.Writer
	// record is the buffer for encoding or decoding one revision.
	record []byte
	// takeBuffer supplies the buffers for decoded texts.
	takeBuffer func() []byte

	size          int64
	revisionCount int
	pages         map[wiki.PageKey]*spooledPage
}

// spooledPage is the index of one page's revisions in the spool.
type spooledPage struct {
	// page comes from the page's first fragment, and lastTitle from its last.
	page      wiki.Page
	lastTitle string
	// firstOffset is the file offset of the page's first fragment. It preserves the order of the pages in the export.
	firstOffset int64
	records     []fileRange
}

type fileRange struct{ offset, size int64 }

func newFragmentSpool(tempDir string, takeBuffer func() []byte) *fragmentSpool {
	return &fragmentSpool{tempDir: tempDir, takeBuffer: takeBuffer, pages: map[wiki.PageKey]*spooledPage{}}
}

func (s *fragmentSpool) contains(key wiki.PageKey) bool { return s.pages[key] != nil }

func (s *fragmentSpool) isFull() bool {
	return s.size >= maxFragmentSpoolSize || s.revisionCount+len(s.pages) >= maxFragmentSpoolCount
}

// add appends the revisions of one <page> element. It does not retain them.
func (s *fragmentSpool) add(page wiki.Page, revisions []dump.Revision) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.tempDir, "fragments"); err != nil {
			return err
		}
		s.writer = bufio.NewWriterSize(s.file, tempFileBufferSize)
	}
	if !s.contains(page.PageKey) {
		s.pages[page.PageKey] = &spooledPage{page: page, firstOffset: s.size}
	}
	spooled := s.pages[page.PageKey]
	spooled.lastTitle = page.Title
	for _, revision := range revisions {
		s.record = appendRevision(s.record[:0], revision)
		if _, err := s.writer.Write(s.record); err != nil {
			return err
		}
		spooled.records = append(spooled.records, fileRange{offset: s.size, size: int64(len(s.record))})
		s.size += int64(len(s.record))
		s.revisionCount++
	}
	return nil
}

// listPages returns the spooled pages in the order of their first elements.
func (s *fragmentSpool) listPages() []wiki.PageKey {
	return slices.SortedFunc(maps.Keys(s.pages), func(a, b wiki.PageKey) int {
		return cmp.Compare(s.pages[a].firstOffset, s.pages[b].firstOffset)
	})
}

// remove deletes a page from the index and returns it. Its revisions remain readable until the spool is closed.
func (s *fragmentSpool) remove(key wiki.PageKey) (spooled *spooledPage, found bool) {
	spooled, found = s.pages[key]
	delete(s.pages, key)
	return spooled, found
}

// readRevisions yields a page's revisions in the order in which they were added.
func (s *fragmentSpool) readRevisions(spooled *spooledPage) revisionSeq {
	return func(yield func(dump.Revision, error) bool) {
		for _, location := range spooled.records {
			revision, err := s.readRevision(location)
			if err != nil {
				err = fmt.Errorf("cannot be imported: page %q: %w", spooled.lastTitle, err)
			}
			if !yield(revision, err) || err != nil {
				return
			}
		}
	}
}

func (s *fragmentSpool) readRevision(location fileRange) (dump.Revision, error) {
	if err := s.writer.Flush(); err != nil {
		return dump.Revision{}, err
	}
	s.record = slices.Grow(s.record[:0], int(location.size))[:location.size]
	if _, err := s.file.ReadAt(s.record, location.offset); err != nil {
		return dump.Revision{}, err
	}
	return s.decodeRevision(s.record), nil
}

// close deletes the file, and leaves the spool empty and usable.
func (s *fragmentSpool) close() {
	removeTempFile(s.file)
	*s = *newFragmentSpool(s.tempDir, s.takeBuffer)
}

// appendRevision appends the encoding of revision, including its texts, to record.
func appendRevision(record []byte, revision dump.Revision) []byte {
	record = binary.LittleEndian.AppendUint64(record, uint64(revision.ID))
	record = binary.LittleEndian.AppendUint64(record, uint64(revision.Time))
	record = appendEditFields(record, revision.Edit)
	record = appendBool(record, revision.MayBeHidden)
	for i, slot := range revision.Slots {
		record = appendField(record, slot.Role)
		record = appendField(record, slot.Model)
		record = appendField(record, slot.Text)
		record = appendBool(record, slot.Missing)
		record = appendField(record, revision.SHA1s[i])
	}
	return record
}

// decodeRevision reverses appendRevision.
func (s *fragmentSpool) decodeRevision(record []byte) dump.Revision {
	var revision dump.Revision
	fields := recordReader(record)
	revision.ID = fields.readInt64()
	revision.Time = fields.readInt64()
	fields.readEditFields(&revision.Edit)
	revision.MayBeHidden = fields.readBool()
	for len(fields) > 0 {
		slot := wiki.Slot{Role: fields.readString(), Model: fields.readString()}
		slot.Text = append(s.takeBuffer(), fields.readBytes()...)
		slot.Missing = fields.readBool()
		revision.Slots = append(revision.Slots, slot)
		revision.SHA1s = append(revision.SHA1s, fields.readString())
	}
	return revision
}
