package pack

import (
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/stretchr/testify/require"
)

func FuzzDelta(f *testing.F) {
	f.Add(
		[]byte("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"),
		[]byte("ABCDEFGHIJKLMNOPQRSTUVWXYZ-0123456789abcdefghijklmnopqrstuvwxy"),
	)
	f.Fuzz(func(t *testing.T, base, target []byte) {
		if len(base) == 0 || len(target) == 0 {
			return // Git's delta format does not support an empty base or target.
		}
		actual, err := packfile.PatchDelta(base, new(deltaEncoder).encode(nil, base, target))
		require.NoError(t, err)
		require.Equal(t, target, actual)
	})
}
