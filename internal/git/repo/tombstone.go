package repo

import (
	"io"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/pack"
)

var emptyTreeHash = pack.Hash(plumbing.TreeObject, nil)

var tombstoneCommit = []byte("tree " + emptyTreeHash.String() + "\n" +
	"author wikiflow <wikiflow@wikiflow.invalid> 0 +0000\n" +
	"committer wikiflow <wikiflow@wikiflow.invalid> 0 +0000\n" +
	"\n" +
	"This mirror has been withdrawn\n")

// TombstoneHash is the hash of the tombstone commit.
var TombstoneHash = pack.Hash(plumbing.CommitObject, tombstoneCommit)

// NewTombstonePack returns a pack that contains the tombstone, a constant commit without files.
// The tombstone replaces a mirror's history on a forge that cannot make the repository private.
func NewTombstonePack(tempDir string) (io.ReadCloser, error) {
	writer := pack.NewStreamWriter(tempDir)
	defer writer.Discard()
	writer.AddTree(emptyTreeHash, nil)
	writer.AddCommit(TombstoneHash, tombstoneCommit)
	return writer.OpenStream()
}
