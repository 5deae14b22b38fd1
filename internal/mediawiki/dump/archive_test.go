package dump

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLZMA2Coder_LimitsTheWindowByTheDataSize(t *testing.T) {
	t.Parallel()
	const windowOf3GiB = 39
	const storedChunk = "\x01\x00\x00a\x00"
	newCoder := func(dataSize uint64) (io.ReadCloser, error) {
		return newLZMA2Coder([]byte{windowOf3GiB}, dataSize, []io.ReadCloser{io.NopCloser(strings.NewReader(storedChunk))})
	}

	_, err := newCoder(10 << 30)
	require.ErrorIs(t, err, errWindowTooLarge)

	coder, err := newCoder(1)
	require.NoError(t, err)
	data, err := io.ReadAll(coder)
	require.NoError(t, err)
	require.Equal(t, "a", string(data))
}
