package change_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	recentChange = `{"$schema":"/mediawiki/recentchange/1.0.0","title":"A",`
	pageChange   = `{"$schema":"/mediawiki/page/change/1.2.0","page":{"page_id":7,"page_title":"A"},`
	legacyEvent  = `{"page_id":7,"page_title":"A","$schema":"/mediawiki/`
)

func TestEncode_KeepsNoSummaryOrEditor(t *testing.T) {
	t.Parallel()
	for _, event := range []string{
		recentChange + `"type":"edit","revision":{"new":9},"user":"secret","comment":"secret","parsedcomment":"secret"}`,
		recentChange + `"type":"log","log_type":"delete","log_action":"delete","log_action_comment":"secret","comment":"secret"}`,
		pageChange + `"page_change_kind":"edit","performer":{"user_text":"secret"},
"revision":{"rev_id":9,"comment":"secret","editor":{"user_text":"secret"}},
			"prior_state":{"revision":{"comment":"secret","editor":{"user_text":"secret"}}}}`,
		legacyEvent + `revision/visibility-change/1.0.0","rev_id":9,"comment":"secret","performer":{"user_text":"secret"}}`,
	} {
		parsed := change.Parse([]byte(event))
		require.NotEqual(t, change.Irrelevant, parsed.Kind, event)
		require.NotContains(t, string(parsed.Encode()), "secret")
	}
}

func TestEncode_RoundTripsRandomChanges(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	kinds := []change.Kind{
		change.Edited, change.Moved, change.VisibilityChanged, change.Deleted, change.Restored,
		change.HistoryChanged, change.LogVisibilityChanged,
	}
	generateText := func() string { return fmt.Sprintf("%c\"\\<%c", random.IntN(0x80), random.IntN(0xD000)) }
	for range 500 {
		expected := change.Change{
			Kind:            kinds[random.IntN(len(kinds))],
			Domain:          generateText(),
			URI:             generateText(),
			PageID:          random.Int64(),
			Titles:          []string{generateText(), generateText()},
			MovedTo:         generateText(),
			Namespace:       random.IntN(200) - 2,
			Time:            time.Unix(random.Int64N(1<<33), 0).UTC(),
			Performer:       generateText(),
			EditorsRedacted: random.IntN(2) == 0,
			Revision:        random.Int64(),
			Parent:          random.Int64(),
			RevisionSize:    random.IntN(1 << 21),
			LogID:           random.Int64(),
			IDs:             []int64{random.Int64()},
			HiddenFlags:     wiki.VisibilityFlags(random.IntN(8)),
			Suppressed:      random.IntN(2) == 0,
		}
		require.Equal(t, expected, change.Parse(expected.Encode()))
	}
}

func TestParse_RecognizesRedactionAndSuppression(t *testing.T) {
	t.Parallel()
	const hidden, visible = `"revision":{"is_content_visible":false}}`, `"revision":{"is_content_visible":true}}`
	type result struct{ redacted, suppressed bool }
	for event, expected := range map[string]result{
		recentChange + `"type":"edit","user":"Ann"}`:                                       {},
		recentChange + `"type":"edit"}`:                                                    {redacted: true},
		recentChange + `"type":"edit","page_id":7}`:                                        {}, // A polled event with a hidden user.
		pageChange + `"page_change_kind":"edit","performer":{},` + visible:                 {redacted: true},
		pageChange + `"page_change_kind":"delete","performer":{},` + visible:               {redacted: true},
		pageChange + `"page_change_kind":"delete","performer":{},` + hidden:                {redacted: true, suppressed: true},
		pageChange + `"page_change_kind":"delete",` + hidden:                               {suppressed: true},
		pageChange + `"page_change_kind":"delete","performer":{"user_text":"A"},` + hidden: {},
		legacyEvent + `revision/create/1.1.0"}`:                                            {redacted: true},
		legacyEvent + `revision/create/1.1.0","performer":{"user_text":"Ann"}}`:            {},
		legacyEvent + `page/delete/1.0.0","meta":{"stream":"mediawiki.page-suppress"}}`:    {suppressed: true},
	} {
		parsed := change.Parse([]byte(event))
		require.Equal(t, expected, result{parsed.EditorsRedacted, parsed.Suppressed}, event)
	}
}
