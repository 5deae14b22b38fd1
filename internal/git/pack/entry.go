package pack

import (
	"crypto/sha1"
	"encoding/binary"
	"hash/adler32"
	"strconv"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/klauspost/compress/zlib"
)

// Hash returns the git hash of an object. It replaces go-git's function, which also detects SHA-1 collisions and is
// several times slower.
func Hash(kind plumbing.ObjectType, data []byte) (hash plumbing.Hash) {
	var buffer [32]byte
	header := append(append(buffer[:0], kind.String()...), ' ')
	header = append(strconv.AppendInt(header, int64(len(data)), 10), 0)
	digest := sha1.New()
	digest.Write(header)
	digest.Write(data)
	digest.Sum(hash[:0])
	return hash
}

// appendHeader appends the header of a pack entry, which has the entry's type and inflated size.
func appendHeader(out []byte, kind plumbing.ObjectType, size int64) []byte {
	firstByte := byte(kind)<<4 | byte(size&0xf)
	if size < 0x10 {
		return append(out, firstByte)
	}
	return binary.AppendUvarint(append(out, firstByte|0x80), uint64(size>>4))
}

// appendDistance appends the distance in bytes from a delta's base to the delta, in git's offset encoding.
func appendDistance(out []byte, distance int64) []byte {
	var buffer [binary.MaxVarintLen64]byte
	i := len(buffer) - 1
	buffer[i] = byte(distance & 0x7f)
	for distance >>= 7; distance > 0; distance >>= 7 {
		distance--
		i--
		buffer[i] = 0x80 | byte(distance&0x7f)
	}
	return append(out, buffer[i:]...)
}

// splitEntry decodes what appendHeader and appendDistance have written at the start of raw, and returns the remainder as body.
// body is nil if the header is invalid. distance is zero unless kind is plumbing.OFSDeltaObject.
func splitEntry(raw []byte) (kind plumbing.ObjectType, size int64, distance uint64, body []byte) {
	kind = plumbing.ObjectType(raw[0] >> 4 & 7)
	size = int64(raw[0] & 0xf)
	body = raw[1:]
	if raw[0]&0x80 != 0 {
		highBits, n := binary.Uvarint(body)
		if n <= 0 {
			return kind, 0, 0, nil
		}
		size |= int64(highBits) << 4
		body = body[n:]
	}
	if kind != plumbing.OFSDeltaObject {
		return kind, size, 0, body
	}
	for i, b := range body {
		distance = distance<<7 | uint64(b&0x7f)
		if b&0x80 == 0 {
			return kind, size, distance, body[i+1:]
		}
		distance++
	}
	return kind, 0, 0, nil
}

// minDeflateBytes is the size below which data is stored uncompressed, because compression would save too little to justify its setup cost.
const minDeflateBytes = 100

// deflater is a zlib compressor with its output buffer.
type deflater struct {
	*zlib.Writer
	out appendWriter
}

// appendWriter is an io.Writer that appends to a byte slice.
type appendWriter []byte

func (a *appendWriter) Write(p []byte) (int, error) {
	*a = append(*a, p...)
	return len(p), nil
}

// deflaterPool reuses compressors, because each has a megabyte of tables.
var deflaterPool = sync.Pool{New: func() any { return &deflater{Writer: zlib.NewWriter(nil)} }}

// appendDeflated appends data as a zlib stream.
func appendDeflated(out, data []byte) []byte {
	if len(data) < minDeflateBytes {
		n := byte(len(data))
		out = append(out, 0x78, 0x01, 0x01, n, 0, ^n, 0xff) // This is a zlib header and the header of a final, uncompressed block.
		return binary.BigEndian.AppendUint32(append(out, data...), adler32.Checksum(data))
	}
	d := deflaterPool.Get().(*deflater)
	defer deflaterPool.Put(d)
	d.out = out
	d.Reset(&d.out)
	_, _ = d.Write(data) // Writing to an appendWriter cannot fail.
	_ = d.Close()
	return d.out
}
