package history_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

var overviewTexts = map[rune]string{'A': "PMID 1", 'B': "PMID 1 PMID 2 PMID 3", 'C': "a vandal's text", 'D': "PMID 2 and PMID 44"}

// requirePeriodTexts creates one revision per day, with the text of each letter of edits. Each day must end with the
// size and the citation count of the text whose letter is at the same index of expected.
func requirePeriodTexts(t *testing.T, edits, expected string) {
	t.Helper()
	var texts []string
	for _, name := range edits {
		texts = append(texts, overviewTexts[name])
	}
	page := wikitest.NewPage(1, "Finch", texts...)
	for day := range page.Revisions {
		page.Revisions[day].Time += int64(day) * 23 * 3600
	}
	periods := newFixture(t, page).buildHistory().ComputeOverview().Periods
	require.Len(t, periods, len(expected))
	citationCount := 0
	for day, name := range expected {
		citationCount += periods[day].CitationsAdded - periods[day].CitationsRemoved
		require.Equal(t, len(overviewTexts[name]), periods[day].Size, "%s, day %d", edits, day)
		require.Len(t, cite.Scan([]byte(overviewTexts[name])), citationCount, "%s, day %d", edits, day)
	}
}

func TestOverview_EndsEachPeriodWithTheLastSurvivingText(t *testing.T) {
	t.Parallel()
	for edits, expected := range map[string]string{"ABA": "AAA", "ABAB": "ABBB", "ABABA": "AAAAA", "ABCABD": "ABBBBD", "ACABAB": "AAABBB"} {
		requirePeriodTexts(t, edits, expected)
	}
}

func TestOverview_AgreesWithAModelOfEditWars(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(8, 8))
	for range 10 {
		// lineages[i] is the expected value for the days up to i if revision i is the last one.
		edits, lineages := "A", []string{"A"}
		for day := 1; day < 12; day++ {
			name := string(rune('A' + random.IntN(len(overviewTexts))))
			lineage := lineages[day-1] + name
			if restoredDay := strings.LastIndex(edits, name); restoredDay >= 0 {
				lineage = lineages[restoredDay] + strings.Repeat(name, day-restoredDay)
			}
			edits += name
			lineages = append(lineages, lineage)
		}
		requirePeriodTexts(t, edits, lineages[len(lineages)-1])
	}
}
