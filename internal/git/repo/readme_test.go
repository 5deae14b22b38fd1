package repo

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestParseReadme_RoundTrip(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(9, 9))
	characters := []rune("aZ 1\\`*_~[]<>&#!|$:@/?鳥")
	wikiIDs := []wiki.ID{"en.wikipedia.org/wiki", "127.0.0.1:8080", "[::1]:81/a%20b/wiki"}
	for range 1000 {
		title := "T"
		for range random.IntN(8) {
			title += string(characters[random.IntN(len(characters))])
		}
		page := wiki.Page{Wiki: wikiIDs[random.IntN(len(wikiIDs))], PageID: 1 + random.Int64N(1e12), Title: title + "."}
		parsed, ok := ParseReadme([]byte(formatReadme(page)))
		require.True(t, ok)
		require.Equal(t, page, parsed)
	}
	_, ok := ParseReadme([]byte("# Another project\n"))
	require.False(t, ok)
}
