package harness

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
)

// CitationsRuleConfig is the configuration of a citations rule named "cites" that matches every topic.
const CitationsRuleConfig = "rules: [{name: cites, topic: /./, taskType: citations}]\n"

// ListDeltas returns all citation deltas from the API, oldest first.
func (s *Service) ListDeltas() []cite.Delta {
	var deltas []cite.Delta
	var before int64
	for {
		var page struct {
			Deltas []cite.Delta `json:"deltas"`
			More   bool         `json:"more"`
		}
		body := s.Get(fmt.Sprint("/api/v1/citations/deltas?limit=500&before=", before))
		require.NoError(s.tb, json.Unmarshal([]byte(body), &page))
		deltas = append(deltas, page.Deltas...)
		if !page.More {
			slices.Reverse(deltas)
			return deltas
		}
		before = deltas[len(deltas)-1].Number
	}
}

// ListCitationHistory runs "wikiflow citations history" with args and returns the deltas that it prints.
func (w *Wikiflow) ListCitationHistory(args ...string) []cite.Delta {
	output := w.Run(append([]string{"citations", "history", "--json"}, args...)...).Out.String()
	var deltas []cite.Delta
	for line := range strings.Lines(output) {
		var delta cite.Delta
		require.NoError(w.tb, json.Unmarshal([]byte(line), &delta), line)
		deltas = append(deltas, delta)
	}
	return deltas
}
