package cite_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
)

// FuzzScan checks that every identifier found is in normal form, so that Parse returns it unchanged.
func FuzzScan(f *testing.F) {
	f.Add([]byte("{{cite|doi=10.1002/(SICI)1096<1::AID>3.0.CO;2-X|pmid=12|pmc=PMC3}} ISBN 0-13-054091-9 " +
		"<!-- arXiv:1234.5678v2 --> [https://doi.org/10.1234/a%2Fb x]"))
	f.Add([]byte("|bibcode=2012Sci...337..816J |hdl=2027/mdp.39015 |arxiv=hep-th/9901001 <nowiki>PMID 5</nowiki> &lt;{{doi|10.5555/é}}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		found := cite.Scan(text)
		require.True(t, slices.IsSortedFunc(found, func(a, b cite.Citation) int { return a.Compare(b.Identifier) }))
		for _, c := range found {
			parsed, ok := cite.Parse(c.String())
			require.True(t, ok, c.String())
			require.Equal(t, c.Identifier, parsed)
		}
	})
}
