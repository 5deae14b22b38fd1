package mediawiki

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"net/url"
	"slices"
	"time"
)

// ChangeList is the name of an API list that reports changes on a wiki.
type ChangeList string

// The supported lists. Deleting a page removes its entries from RecentChanges, but not from LogEvents.
const (
	RecentChanges ChangeList = "recentchanges"
	LogEvents     ChangeList = "logevents"
)

// Change is an entry of RecentChanges or LogEvents.
type Change struct {
	// Type is "edit" or "new" for a recent change, and the log type for a log entry.
	Type      string    `json:"type"`
	Namespace int       `json:"ns"`
	Title     string    `json:"title"`
	PageID    int64     `json:"pageid"`
	Time      time.Time `json:"timestamp"`
	User      string    `json:"user"`
	Comment   string    `json:"comment"`

	ChangeID    int64 `json:"rcid"`
	Revision    int64 `json:"revid"`
	OldRevision int64 `json:"old_revid"`
	Bot         bool  `json:"bot"`
	Minor       bool  `json:"minor"`

	LogID int64 `json:"logid"`
	// LogPageID is the ID that the page had at the time of the log entry.
	LogPageID int64          `json:"logpage"`
	Action    string         `json:"action"`
	Params    jsontext.Value `json:"params"`

	UserHidden    bool `json:"userhidden"`
	CommentHidden bool `json:"commenthidden"`
	ActionHidden  bool `json:"actionhidden"`
}

// ID returns an ID that is unique within the entry's list.
func (c Change) ID() int64 { return cmp.Or(c.LogID, c.ChangeID) }

// ListChanges reads the entries of list from since on, oldest first, and calls handleBatch for each response. completeUntil is the time,
// on the wiki's clock, up to which all entries have been read. A zero since starts at the wiki's current time.
func (c *Client) ListChanges(
	ctx context.Context, list ChangeList, since time.Time, handleBatch func(changes []Change, completeUntil time.Time) error,
) error {
	baseParams, continueParam := buildChangeListParams(list, since)
	params := baseParams
	for {
		result, err := c.query(ctx, params)
		if err != nil {
			return err
		}
		if result.Now.IsZero() {
			return c.newInvalidResultError(errors.New("its response has no curtimestamp"))
		}
		changes := slices.Concat(result.Query.RecentChanges, result.Query.LogEvents)
		for i := range changes {
			changes[i].clearHiddenFields()
		}
		if len(result.Continue) == 0 {
			return handleBatch(changes, result.Now)
		}

		completeUntil := since
		if len(changes) > 0 {
			completeUntil = changes[len(changes)-1].Time
		}
		if err := handleBatch(changes, completeUntil); err != nil {
			return err
		}
		if params.Get(continueParam) == result.Continue[continueParam] {
			return c.newInvalidResultError(errRepeatedContinuation)
		}
		params = addContinuation(baseParams, result)
	}
}

// buildChangeListParams returns the parameters of the first request for list, and the name of its continuation parameter.
func buildChangeListParams(list ChangeList, since time.Time) (params url.Values, continueParam string) {
	params = url.Values{"list": {string(list)}, "curtimestamp": {"1"}, "continue": {""}}
	var prefix string
	if list == RecentChanges {
		prefix = "rc"
		params.Set("rcprop", "ids|title|user|timestamp|comment|flags")
		params.Set("rctype", "edit|new")
	} else {
		prefix = "le"
		params.Set("leprop", "ids|title|type|user|timestamp|comment|details")
	}
	start := formatTimestamp(since.Unix())
	if since.IsZero() {
		start = "now"
	}
	params.Set(prefix+"start", start)
	params.Set(prefix+"dir", "newer")
	params.Set(prefix+"limit", "max")
	return params, prefix + "continue"
}

// clearHiddenFields removes the hidden values that the API returns, beside their flags, to an administrator.
func (c *Change) clearHiddenFields() {
	if c.UserHidden {
		c.User = ""
	}
	if c.CommentHidden {
		c.Comment = ""
	}
}
