package cite

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Action is the effect of a delta on a citation.
type Action string

// These are the values of Action. They are stored, and are part of each delta's UUID.
const (
	Add    Action = "add"
	Remove Action = "remove"
)

// Cause is the kind of change that produced a delta.
type Cause string

// These are the values of Cause. A move produces deltas only if it takes the page into or out of the tracked
// namespaces.
const (
	Edit        Cause = "edit"
	Deletion    Cause = "delete"
	Restoration Cause = "restore"
	Move        Cause = "move"
)

// PageChange is an edit, deletion, restoration or move of a page.
type PageChange struct {
	wiki.PageKey
	Title string `json:"title"`
	Cause Cause  `json:"cause"`
	// Revision is the ID of the new revision for an edit, and of the page's last revision otherwise.
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
	// Editor is empty if the name is hidden.
	Editor string `json:"editor"`
	// PresenceChangeCount is the number of deletions, restorations and moves of the page, up to and including this change.
	PresenceChangeCount int64 `json:"-"`
	// LogID identifies the log entry of a change other than an edit. It is zero if unknown.
	LogID int64 `json:"-"`
}

// Delta is one identifier that a PageChange has added or removed.
type Delta struct {
	// Number is the delta's sequence number in the feed. It is zero until the delta is stored.
	Number int64 `json:"number,omitzero"`
	// UUID is deterministic: every process computes the same value for the same delta.
	UUID   string `json:"uuid"`
	Action Action `json:"action"`
	Citation
	PageChange
}

// UUIDNamespace is the namespace of the deltas' UUIDs. Receivers detect duplicates by UUID, so neither the namespace
// nor the name that ComputeDeltas hashes may change.
var UUIDNamespace = uuid.MustParse("3f0b6c52-8d1e-4f7a-9a44-6c1d2b7e5a90")

// ComputeDeltas returns the deltas that change the set before into the set after: first the removals, then the
// additions.
func (p PageChange) ComputeDeltas(before, after Set) (deltas []Delta) {
	// A revision ID identifies an edit. Other changes can repeat at the same revision, so they need a discriminator.
	discriminator := ""
	if p.Cause != Edit {
		discriminator = fmt.Sprintf("%s %d %d", p.Cause, p.Time.Unix(), p.PresenceChangeCount)
	}
	appendDeltas := func(action Action, changed Set) {
		for _, c := range changed {
			name := fmt.Appendf(nil, "%s\n%d\n%s\n%s\n%s", p.Wiki, p.Revision, discriminator, action, c.Identifier)
			deltas = append(deltas, Delta{UUID: uuid.NewSHA1(UUIDNamespace, name).String(), Action: action, Citation: c, PageChange: p})
		}
	}
	appendDeltas(Remove, before.Without(after))
	appendDeltas(Add, after.Without(before))
	return deltas
}
