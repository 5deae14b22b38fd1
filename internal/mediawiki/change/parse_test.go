package change_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
)

func TestParse_ReadsTheRevisionSizeOfEachSchema(t *testing.T) {
	t.Parallel()
	for event, expected := range map[string]int{
		`{"$schema":"/mediawiki/recentchange/1.0.0","type":"edit","length":{"old":9,"new":5},"revision":{"old":1,"new":2}}`: 9,
		`{"$schema":"/mediawiki/page/change/1.2.0","revision":{"rev_size":5},"prior_state":{"revision":{"rev_size":3}}}`:    5,
		`{"$schema":"/mediawiki/revision/create/1.1.0","rev_len":7}`:                                                        7,
		`{"$schema":"/mediawiki/revision/create/1.1.0","rev_len":-7}`:                                                       0,
		`{}`: 0,
	} {
		require.Equal(t, expected, change.Parse([]byte(event)).RevisionSize, event)
	}
}
