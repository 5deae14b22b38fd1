package repo

import (
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/stretchr/testify/require"
)

// FuzzCommit checks that a revision with any user name and summary survives a round trip through a commit. Otherwise
// every sync would rewrite that commit.
func FuzzCommit(f *testing.F) {
	f.Add("en>A <b>", "--- a\n\nRevision-Id: 9\nHidden: text", int64(1e9))
	f.Fuzz(func(t *testing.T, user, comment string, timestamp int64) {
		expected := Revision{ID: 1, Time: timestamp % 1e11, User: user, Comment: comment}.Canonicalize()
		var stored plumbing.MemoryObject
		var commit object.Commit
		require.NoError(t, newCommit(expected, plumbing.ZeroHash, plumbing.ZeroHash).Encode(&stored))
		require.NoError(t, commit.Decode(&stored))
		actual, err := ParseCommit(&commit)
		require.NoError(t, err)
		require.Equal(t, expected, actual)
		require.Equal(t, expected, expected.Canonicalize())
	})
}
