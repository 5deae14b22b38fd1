package pack_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/git/pack"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
)

// mutateText applies up to four random deletions, moves, duplications and insertions to text.
func mutateText(random *rand.Rand, text []byte) []byte {
	generateBytes := func(n int) []byte {
		alphabet := []int{1, 2, 26, 256}[random.IntN(4)] // A small alphabet produces repeated blocks.
		out := make([]byte, n)
		for i := range out {
			out[i] = byte('a' + random.IntN(alphabet))
		}
		return out
	}
	for range 1 + random.IntN(4) {
		start := random.IntN(len(text) + 1)
		end := min(len(text), start+random.IntN(1<<random.IntN(18)))
		switch random.IntN(5) {
		case 0:
			text = slices.Concat(text[:start], text[end:])
		case 1:
			text = slices.Concat(text[start:end], text[:start], text[end:])
		case 2:
			text = slices.Concat(text[:end], text[start:])
		default:
			text = slices.Concat(text[:start], generateBytes(random.IntN(1<<random.IntN(18))), text[start:])
		}
	}
	return text[:min(len(text), 300_000)]
}

// fixture is a bare repository, with the texts that its packs are expected to contain.
type fixture struct {
	dir    string
	texts  map[plumbing.Hash][]byte
	hashes []plumbing.Hash
	packs  []pack.File
}

func (f *fixture) loadText(hash plumbing.Hash) ([]byte, error) { return f.texts[hash], nil }

// newFixture creates a repository with the packs that writeObjects writes.
func newFixture(t *testing.T, writeObjects func(*fixture, *pack.Writer)) *fixture {
	t.Helper()
	f := &fixture{dir: t.TempDir(), texts: map[plumbing.Hash][]byte{}}
	gittest.Run(t, f.dir, "init", "--quiet", "--bare")
	writer := pack.NewWriter(t.TempDir())
	writeObjects(f, writer)
	packDir := filepath.Join(f.dir, "objects", "pack")
	_, err := writer.Finish(packDir)
	require.NoError(t, err)
	f.packs, err = pack.List(packDir)
	require.NoError(t, err)
	return f
}

// storeTexts creates a repository that has texts as one series.
func storeTexts(t *testing.T, texts ...[]byte) *fixture {
	t.Helper()
	return newFixture(t, func(f *fixture, writer *pack.Writer) {
		series := writer.NewSeries()
		for _, text := range texts {
			hash := pack.Hash(plumbing.BlobObject, text)
			f.texts[hash] = text
			f.hashes = append(f.hashes, hash)
			series.Add(hash, text)
		}
	})
}

// verifyPacks checks that the packs contain exactly the expected texts, and that both git and Reader can read them.
func (f *fixture) verifyPacks(t *testing.T) {
	t.Helper()
	for _, p := range f.packs {
		gittest.Run(t, f.dir, "verify-pack", p.IndexPath())
	}
	var expected []string
	for hash := range f.texts {
		expected = append(expected, hash.String())
	}
	slices.Sort(expected)
	require.Equal(t, expected, strings.Fields(gittest.Run(t, f.dir, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)")))
	gittest.RequireMaxDeltaDepth(t, f.dir)

	reader, err := pack.OpenReader(f.packs)
	require.NoError(t, err)
	defer reader.Close()
	for hash, text := range f.texts {
		loaded, err := reader.Load(hash)
		require.NoError(t, err)
		require.True(t, bytes.Equal(text, loaded), hash)
	}
}

func TestReader_NeverReturnsDamagedText(t *testing.T) {
	t.Parallel()
	page := strings.Repeat("some words of a page ", 20)
	f := storeTexts(t, []byte(page), []byte(page+"and more"), []byte("Now "+page))
	intact, err := os.ReadFile(f.packs[0].Path)
	require.NoError(t, err)
	errorCount := 0
	for offset := range intact {
		damaged := slices.Clone(intact)
		damaged[offset] ^= 0x81
		require.NoError(t, os.WriteFile(f.packs[0].Path, damaged, 0o600))
		reader, err := pack.OpenReader(f.packs)
		require.NoError(t, err)
		for hash, text := range f.texts {
			if loaded, err := reader.Load(hash); err != nil {
				errorCount++
			} else {
				require.Equal(t, string(text), string(loaded), "byte %d", offset)
			}
		}
		reader.Close()
	}
	require.Greater(t, errorCount, len(intact)/2)
}

// generateHistory returns an empty text and n edits. A quarter of the edits start from a random recent text, as a revert does.
func generateHistory(seed uint64, n int) [][]byte {
	random := rand.New(rand.NewPCG(seed, 1))
	texts := [][]byte{nil}
	for range n {
		revertedCount := random.IntN(12) / 9 * random.IntN(12)
		texts = append(texts, mutateText(random, texts[max(0, len(texts)-1-revertedCount)]))
	}
	return texts
}

func TestSeries_WritesDeltasThatGitReads(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		storeTexts(t, generateHistory(seed, 150)...).verifyPacks(t)
	}
}

func TestSeries_EncodesInstructionsAtFieldLimits(t *testing.T) {
	t.Parallel()
	longText := make([]byte, 1<<24+1<<17) // Offsets above 1<<24 require four bytes.
	_, _ = rand.NewChaCha8([32]byte{}).Read(longText)
	texts := [][]byte{longText, slices.Concat(longText[:1<<24+5], []byte("x"), longText[1<<24+5:])}
	for _, n := range []int{1 << 8, 1<<16 - 1, 1 << 16, 1<<16 + 1, 1 << 17} {
		texts = append(texts, slices.Concat(longText[:n], bytes.Repeat([]byte("y"), 127+n%3)))
	}
	storeTexts(t, texts...).verifyPacks(t)
}

// generateGrowingTexts returns n texts, each of which appends a line to the previous one.
func generateGrowingTexts(n int) (texts [][]byte) {
	text := make([]byte, 20_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text) // Random bytes are incompressible, so only deltas can make the pack small.
	for i := range n {
		text = fmt.Appendf(slices.Clip(text), "line %d\n", i)
		texts = append(texts, text)
	}
	return texts
}

func TestSeries_StoresFewFullTexts(t *testing.T) {
	t.Parallel()
	f := storeTexts(t, generateGrowingTexts(1000)...)
	f.verifyPacks(t)
	require.Less(t, f.packs[0].Size, int64(100_000), "a full text for every chain would take 400 kB")
}

func TestWriter_SplitsManyObjectsIntoSeveralPacks(t *testing.T) {
	t.Parallel()
	texts := make([][]byte, 45_000)
	for i := range texts {
		texts[i] = fmt.Appendf(nil, "a text that is long enough to be a delta, number %d", i)
	}
	f := storeTexts(t, texts...)
	require.Len(t, f.packs, 2)
	f.verifyPacks(t)
}

func TestWriter_CopyOmitsUnselectedObjects(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		original := storeTexts(t, append(generateHistory(seed, 60), generateGrowingTexts(120)...)...)
		random := rand.New(rand.NewPCG(seed, 2))
		newFixture(t, func(f *fixture, writer *pack.Writer) {
			require.NoError(t, writer.Copy(original.packs[0], func(hash plumbing.Hash) plumbing.ObjectType {
				if random.IntN(10) == 0 {
					return plumbing.InvalidObject
				}
				f.texts[hash] = original.texts[hash]
				return plumbing.BlobObject
			}, original.loadText))
		}).verifyPacks(t)
	}
}

func TestWriter_CopyRejectsDamagedPack(t *testing.T) {
	t.Parallel()
	f := storeTexts(t, generateGrowingTexts(3)...)
	data, err := os.ReadFile(f.packs[0].Path)
	require.NoError(t, err)
	data[len(data)/2] ^= 1
	require.NoError(t, os.WriteFile(f.packs[0].Path, data, 0o600))

	tempDir := t.TempDir()
	writer := pack.NewWriter(tempDir)
	err = writer.Copy(f.packs[0], func(plumbing.Hash) plumbing.ObjectType { return plumbing.BlobObject }, f.loadText)
	require.ErrorContains(t, err, "is damaged at object "+f.hashes[0].String())
	writer.Discard()
	remainingFiles, err := os.ReadDir(tempDir)
	require.NoError(t, err)
	require.Empty(t, remainingFiles)
}
