package pack_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/git/pack"
)

// writeDeltaChain stores one full text and two deltas, and returns the pack's content.
func writeDeltaChain(t *testing.T) (*fixture, []byte) {
	t.Helper()
	page := strings.Repeat("some words of a page ", 20)
	f := storeTexts(t, []byte(page), []byte(page+"and more"), []byte(page+"and more and more"))
	content, err := os.ReadFile(f.packs[0].Path)
	require.NoError(t, err)
	return f, content
}

// salvagePack overwrites the fixture's pack with content, and salvages it.
func salvagePack(t *testing.T, f *fixture, content []byte) *pack.Salvage {
	t.Helper()
	require.NoError(t, os.WriteFile(f.packs[0].Path, content, 0o600))
	salvage := pack.NewSalvage(func(kind plumbing.ObjectType, hash plumbing.Hash, data []byte) {
		require.Equal(t, hash, pack.Hash(kind, data))
	})
	require.NoError(t, salvage.AddPack(f.packs[0].Path))
	return salvage
}

func requireAllTexts(t *testing.T, f *fixture, salvage *pack.Salvage) {
	t.Helper()
	for hash, expected := range f.texts {
		text, err := salvage.Load(hash)
		require.NoError(t, err)
		require.True(t, bytes.Equal(expected, text), hash)
	}
}

func TestFile_VerifyDetectsEveryChangedByteAndTruncation(t *testing.T) {
	t.Parallel()
	f, _ := writeDeltaChain(t)
	file := f.packs[0]
	for _, path := range []string{file.Path, file.IndexPath()} {
		intact, err := os.ReadFile(path)
		require.NoError(t, err)
		for offset := range intact {
			changed := slices.Clone(intact)
			changed[offset] ^= 1 << (offset % 8)
			for _, content := range [][]byte{changed, intact[:offset]} {
				require.NoError(t, os.WriteFile(path, content, 0o600))
				require.ErrorIs(t, file.Verify(), pack.ErrDamaged, "%s, offset %d", path, offset)
			}
		}
		require.NoError(t, os.WriteFile(path, intact, 0o600))
		require.NoError(t, file.Verify())
	}
}

func TestSalvage_CorrectsAnySingleByte(t *testing.T) {
	t.Parallel()
	f, intact := writeDeltaChain(t)
	random := rand.New(rand.NewPCG(1, 2))
	for offset := range intact {
		content := slices.Clone(intact)
		content[offset] ^= byte(1 + random.IntN(255))
		requireAllTexts(t, f, salvagePack(t, f, content))
	}
}

func TestSalvage_ResolvesDeltasOnceTheirBaseIsAdded(t *testing.T) {
	t.Parallel()
	f, content := writeDeltaChain(t)
	clear(content[16:30])
	salvage := salvagePack(t, f, content)
	require.False(t, slices.ContainsFunc(f.hashes, salvage.Has))
	require.True(t, salvage.IsMissingBase(f.hashes[0]))
	require.True(t, salvage.HasUnresolvedDelta(f.hashes[2]))

	salvage.Add(plumbing.BlobObject, f.texts[f.hashes[0]])
	requireAllTexts(t, f, salvage)
}

func TestSalvage_ResumesAfterDamageWithoutAnIndex(t *testing.T) {
	t.Parallel()
	f := storeTexts(t, bytes.Repeat([]byte("first "), 50), bytes.Repeat([]byte("2nd "), 50), []byte("third"))
	content, err := os.ReadFile(f.packs[0].Path)
	require.NoError(t, err)
	require.NoError(t, os.Remove(f.packs[0].IndexPath()))
	requireAllTexts(t, f, salvagePack(t, f, content))

	clear(content[:20])
	delete(f.texts, f.hashes[0])
	requireAllTexts(t, f, salvagePack(t, f, content))
}

func TestSalvage_ReturnsOnlyValidObjectsAfterRandomDamage(t *testing.T) {
	t.Parallel()
	f, intact := writeDeltaChain(t)
	random := rand.New(rand.NewPCG(3, 4))
	for iteration := range 600 {
		if iteration == 300 {
			require.NoError(t, os.Remove(f.packs[0].IndexPath()))
		}
		content := slices.Clone(intact[:len(intact)-random.IntN(2)*random.IntN(len(intact))])
		for range random.IntN(6) {
			content[random.IntN(len(content))] = byte(random.IntN(256))
		}
		salvage := salvagePack(t, f, content)
		for hash, expected := range f.texts {
			if text, err := salvage.Load(hash); err == nil {
				require.Equal(t, expected, text)
			}
		}
	}
}
