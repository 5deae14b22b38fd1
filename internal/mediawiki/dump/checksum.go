package dump

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// ErrCorrupt marks a decompression error after which the XML that was already returned may be wrong, because most
// formats have their checksum only at the end.
var ErrCorrupt = errors.New("the compressed data is corrupt")

// markCorruption adds ErrCorrupt to a decompressor's errors, unless they leave the earlier output valid.
func markCorruption(decompressor io.Reader, err error) (io.Reader, error) {
	return errorMapper{decompressor, wrapCorruptionError}, err
}

// nonCorruptingErrors leave the output before them valid. The two header errors come from trailing data, which follows a verified checksum.
var nonCorruptingErrors = []error{
	io.EOF, io.ErrUnexpectedEOF, gzip.ErrHeader, zstd.ErrMagicMismatch, errWindowTooLarge, errCompressedMember,
}

func wrapCorruptionError(err error) error {
	if slices.ContainsFunc(nonCorruptingErrors, func(target error) bool { return errors.Is(err, target) }) {
		return err
	}
	return fmt.Errorf("%w (%w)", ErrCorrupt, err)
}

// MatchesSHA1 reports whether hash, in base 36 or hexadecimal, is the SHA-1 of text. An intact text may not match,
// because a wiki hashes the bytes that it stores but normalizes the bytes that it exports.
func MatchesSHA1(text []byte, hash string) bool {
	digest := sha1.Sum(text)
	if len(hash) == hex.EncodedLen(sha1.Size) {
		return strings.EqualFold(hash, hex.EncodeToString(digest[:]))
	}
	return strings.EqualFold(hash, formatBase36(digest))
}

func formatBase36(digest [sha1.Size]byte) string {
	return fmt.Sprintf("%031s", new(big.Int).SetBytes(digest[:]).Text(36))
}
