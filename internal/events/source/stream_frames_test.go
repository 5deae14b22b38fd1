package source

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

var upToLastEmptyLine = regexp.MustCompile(`(?s)^(?:.*\n)?\r*\n`)

func FuzzWholeFrames(f *testing.F) {
	f.Add(":ok\n\ndata: a\r\n\r\ndata: cut\n")
	f.Fuzz(func(t *testing.T, stream string) {
		actual, err := io.ReadAll(newFrameReader(io.NopCloser(iotest.HalfReader(strings.NewReader(stream))), func() {}))
		require.NoError(t, err)
		require.Equal(t, upToLastEmptyLine.FindString(stream), string(actual))
	})
}
