package change

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestParse_RecognizesEachKind(t *testing.T) {
	t.Parallel()
	const (
		recentChange  = `"$schema":"/mediawiki/recentchange/1.0.0","title":"A b",`
		logEntry      = recentChange + `"type":"log",`
		pageChange    = `"$schema":"/mediawiki/page/change/1.2.0","page":{"page_id":7,"page_title":"A_b"},`
		legacyEvent   = `"page_id":7,"page_title":"A_b",`
		hiddenComment = `"revision":{"rev_id":9,"is_content_visible":true,"is_editor_visible":true,"is_comment_visible":false}`
	)
	for _, tc := range []struct {
		fields   string
		expected Change
	}{
		{recentChange + `"type":"new","revision":{"new":9}`, Change{Kind: Edited, Revision: 9}},
		{recentChange + `"type":"categorize"`, Change{}},
		{recentChange + `"type":142`, Change{}},
		{logEntry + `"log_type":"delete","log_action":"event"`, Change{Kind: LogVisibilityChanged}},
		{logEntry + `"log_type":"move","log_action":"move_redir","log_params":{"target":"C"}`, Change{Kind: Moved}},
		{logEntry + `"log_type":"delete","log_action":"restore"`, Change{Kind: Restored}},
		{logEntry + `"log_type":"merge","log_params":{"dest_title":"C"}`, Change{Kind: HistoryChanged, Titles: []string{"A b", "C"}}},
		{
			logEntry + `"log_type":"delete","log_action":"revision","log_params":{"type":"revision","ids":["9"],"nfield":6}`,
			Change{Kind: VisibilityChanged, HiddenFlags: wiki.HiddenUser | wiki.HiddenComment},
		},
		{
			pageChange + `"page_change_kind":"move","prior_state":{"page":{"namespace_id":118}}`,
			Change{Kind: Moved, PageID: 7, Namespace: 118},
		},
		{
			pageChange + hiddenComment + `,"page_change_kind":"visibility_change"`,
			Change{Kind: VisibilityChanged, PageID: 7, HiddenFlags: wiki.HiddenComment},
		},
		{pageChange + hiddenComment + `,"page_change_kind":"delete"`, Change{Kind: Deleted, PageID: 7}},
		{legacyEvent + `"$schema":"/mediawiki/revision/create/1.1.0","rev_id":9`, Change{Kind: Edited, PageID: 7, Revision: 9}},
		{legacyEvent + `"$schema":"/mediawiki/page/links-change/1.0.0"`, Change{}},
		{
			legacyEvent + `"$schema":"/mediawiki/revision/visibility-change/1.0.0","rev_id":9,` +
				`"visibility":{"text":false,"user":true,"comment":true}`,
			Change{Kind: VisibilityChanged, PageID: 7, HiddenFlags: wiki.HiddenText},
		},
		{`"$schema":"/mediawiki/job/1.0.0"`, Change{}},
	} {
		event := "{" + tc.fields + "}"
		expected, actual := tc.expected, Parse([]byte(event))
		require.Equal(t, expected.Kind, actual.Kind, event)
		require.Equal(t, expected.PageID, actual.PageID, event)
		require.Equal(t, expected.Namespace, actual.Namespace, event)
		switch expected.Kind {
		case Edited:
			require.Equal(t, expected.Revision, actual.Revision, event)
			require.Equal(t, "A b", actual.Titles[0], event)
		case VisibilityChanged:
			require.Equal(t, expected.HiddenFlags, actual.HiddenFlags, event)
			require.Equal(t, []int64{9}, actual.IDs, event)
		case Moved:
			require.NotEmpty(t, actual.MovedTo, event)
		case HistoryChanged:
			require.Equal(t, expected.Titles, actual.Titles)
		}

		isMoveWithoutID := expected.Kind == Moved && expected.PageID == 0
		affectsVisibility := slices.Contains([]Kind{VisibilityChanged, LogVisibilityChanged, Deleted, Restored}, expected.Kind)
		_, found := ParseVisibilityChange([]byte(event))
		require.Equal(t, affectsVisibility || isMoveWithoutID, found, event)
	}
}

func TestChange_DistinguishesWikisOnOneHost(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		wiki        wiki.ID
		domain, uri string
		expected    bool
	}{
		{"en.wikipedia.org/wiki", "en.wikipedia.org", "https://en.wikipedia.org/wiki/A", true},
		{"en.wikipedia.org/wiki", "de.wikipedia.org", "https://de.wikipedia.org/wiki/A", false},
		{"farm.example/a", "farm.example", "https://farm.example/a/index.php?title=A", true},
		{"farm.example/a", "farm.example", "https://farm.example/ab/index.php?title=A", false},
		{"farm.example:81/a", "farm.example", "http://farm.example:82/a/A", false},
		{"farm.example:81/a", "farm.example", "", true},
	} {
		require.Equal(t, tc.expected, Change{Domain: tc.domain, URI: tc.uri}.IsOnWiki(tc.wiki), tc)
	}
}
