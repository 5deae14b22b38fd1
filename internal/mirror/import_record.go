package mirror

import (
	"encoding/binary"
	"os"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// The records in an import's temporary files are read only by the process that wrote them, so they have no version and
// are not validated. Unlike the values of a gob stream, each record can be decoded independently.

// tempFileBufferSize is the size in bytes of the write buffer of a temporary file.
const tempFileBufferSize = 256 << 10

// appendField appends field with a length prefix.
func appendField[T string | []byte](record []byte, field T) []byte {
	return append(binary.AppendUvarint(record, uint64(len(field))), field...)
}

func appendBool(record []byte, value bool) []byte {
	if value {
		return append(record, 1)
	}
	return append(record, 0)
}

// appendEditFields appends all fields of edit except ID and Time.
func appendEditFields(record []byte, edit wiki.Edit) []byte {
	record = append(record, byte(edit.Hidden))
	record = appendBool(record, edit.Minor)
	record = appendField(record, edit.User)
	return appendField(record, edit.Comment)
}

// recordReader is the unread remainder of a record. Each method consumes one field.
type recordReader []byte

// readFixed returns the next size bytes.
func (r *recordReader) readFixed(size int) []byte {
	field := (*r)[:size]
	*r = (*r)[size:]
	return field
}

func (r *recordReader) readBytes() []byte {
	size, prefixSize := binary.Uvarint(*r)
	r.readFixed(prefixSize)
	return r.readFixed(int(size))
}

func (r *recordReader) readString() string { return string(r.readBytes()) }

func (r *recordReader) readInt64() int64 { return int64(binary.LittleEndian.Uint64(r.readFixed(8))) }

func (r *recordReader) readBool() bool { return r.readFixed(1)[0] != 0 }

func (r *recordReader) readEditFields(edit *wiki.Edit) {
	edit.Hidden = wiki.VisibilityFlags(r.readFixed(1)[0])
	edit.Minor = r.readBool()
	edit.User = r.readString()
	edit.Comment = r.readString()
}

// removeTempFile closes and deletes file, which may be nil. It ignores errors, because the temporary directory is
// deleted when the process ends.
func removeTempFile(file *os.File) {
	if file != nil {
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
}
