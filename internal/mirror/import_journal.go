package mirror

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/platform/console"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// The checksum of a compressed file is at its end, so it can fail after the file's pages have been committed. Verifying
// each text while reading would hash it twice. An import therefore only records the export's SHA-1 values, and verifies
// the texts after such a failure.

// textJournal records, in a temporary file, the texts that one import adds. Only its add method is safe for concurrent
// use.
type textJournal struct {
	tempDir string

	mu     sync.Mutex
	file   *os.File
	writer *bufio.Writer
	record []byte
}

// journalEntry is a text that an import has added, with the SHA-1 that the export lists for it.
type journalEntry struct {
	revisionID int64
	file       repo.File
	sha1       string
}

func (j *textJournal) add(key wiki.PageKey, entry journalEntry) (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.file == nil {
		if j.file, err = os.CreateTemp(j.tempDir, "journal"); err != nil {
			return err
		}
		j.writer = bufio.NewWriterSize(j.file, tempFileBufferSize)
	}
	j.record = appendField(j.record[:0], string(key.Wiki))
	j.record = binary.LittleEndian.AppendUint64(j.record, uint64(key.PageID))
	j.record = binary.LittleEndian.AppendUint64(j.record, uint64(entry.revisionID))
	j.record = append(appendField(j.record, entry.file.Name), entry.file.Blob[:]...)
	j.record = appendField(j.record, entry.sha1)
	_, err = j.writer.Write(j.record)
	return err
}

// readEntries returns the entries of each page.
func (j *textJournal) readEntries() (map[wiki.PageKey][]journalEntry, error) {
	if j.file == nil {
		return nil, nil
	}
	if err := j.writer.Flush(); err != nil {
		return nil, err
	}
	if _, err := j.file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	content, err := io.ReadAll(j.file)
	if err != nil {
		return nil, err
	}
	entries := map[wiki.PageKey][]journalEntry{}
	fields := recordReader(content)
	for len(fields) > 0 {
		key := wiki.PageKey{Wiki: wiki.ID(fields.readString()), PageID: fields.readInt64()}
		entry := journalEntry{revisionID: fields.readInt64(), file: repo.File{Name: fields.readString()}}
		copy(entry.file.Blob[:], fields.readFixed(len(entry.file.Blob)))
		entry.sha1 = fields.readString()
		entries[key] = append(entries[key], entry)
	}
	return entries, nil
}

func (j *textJournal) close() { removeTempFile(j.file) }

// eraseUnverifiedTexts marks each text of this import that does not match its SHA-1 as missing. It returns readErr, a
// dump.ErrCorrupt, wrapped with the number of erased texts.
func (i *importer) eraseUnverifiedTexts(ctx context.Context, readErr error) error {
	entries, err := i.journal.readEntries()
	if err != nil {
		return fmt.Errorf("%w; its texts could not be verified: %w", readErr, err)
	}
	erasedCount := 0
	for key, pageEntries := range entries {
		count, err := i.erasePageTexts(ctx, key, pageEntries)
		if err != nil {
			return fmt.Errorf("%w; the texts of %s could not be verified: %w", readErr, key, err)
		}
		erasedCount += count
	}
	return fmt.Errorf("%w; %s without a matching SHA-1 marked as missing; import an intact copy of the file, or run wikiflow mirror",
		readErr, console.FormatCount(erasedCount, "text"))
}

// erasePageTexts verifies the entries of one page, and rewrites its history without the texts that fail.
func (i *importer) erasePageTexts(ctx context.Context, key wiki.PageKey, entries []journalEntry) (erasedCount int, err error) {
	p, err := i.beginImport(ctx, wiki.Page{PageKey: key})
	if err != nil {
		return 0, err
	}
	defer p.close()
	for _, entry := range entries {
		index, isStored := p.indexByID[entry.revisionID]
		if !isStored || !slices.Contains(p.getAmendedRevision(index).Files, entry.file) {
			continue // The page was skipped, or a later part of the export hid the text.
		}
		text, err := p.repo.Load(entry.file.Blob)
		if err != nil {
			return 0, err
		}
		if dump.MatchesSHA1(text, entry.sha1) {
			continue
		}
		revision := p.getAmendedRevision(index)
		revision.Files = slices.DeleteFunc(slices.Clone(revision.Files), func(file repo.File) bool { return file == entry.file })
		revision.Missing = true
		p.amended[revision.ID] = revision
		erasedCount++
	}
	if erasedCount == 0 {
		return 0, nil
	}
	row, err := i.getMirrorOrPlaceholder(ctx, key)
	if err != nil {
		return 0, err
	}
	imported, err := p.finishImport(ctx, row.Title)
	if err != nil {
		return erasedCount, err
	}
	imported.PageKey = key
	i.report(imported)
	return erasedCount, nil
}
