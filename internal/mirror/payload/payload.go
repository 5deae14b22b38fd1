// Package payload defines the inputs and results of the mirror and history workflows. Start with [Progress].
//
// Temporal stores these types as JSON in workflow histories. Their JSON names must therefore not change, and they must
// never contain a secret or page text.
package payload

import (
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// QueuedSync is the service's request for a sync.
type QueuedSync struct {
	wiki.SyncTarget
	// SubmittedAt identifies the submission, so that the workflow can ignore duplicate requests from several processes.
	SubmittedAt time.Time `json:"submitted_at,omitzero"`
	// NodeID is the node that has the repository. It is empty if that is unknown or the store is not shared.
	NodeID string `json:"disk,omitempty"`
}

// Progress is the state of a page's sync.
type Progress struct {
	// Title is the page's current title.
	Title string `json:"title"`
	// RevisionListID identifies the saved revision list that the sync is committing. It is empty when no revisions
	// remain.
	RevisionListID string `json:"listing,omitempty"`
	// NodeID is the node that has the commits of the current pass. It is set only if the store is shared.
	NodeID string `json:"disk,omitempty"`
	// Total is the number of revisions on the wiki, and Done the number that are committed.
	Total int `json:"total"`
	Done  int `json:"done"`
	// Head is the hash of the main branch, and Commits the number of commits on it.
	Head    string `json:"head"`
	Commits int    `json:"commits"`
	// Added counts the revisions that the repository did not have before.
	Added int `json:"added"`
	// Missing counts the revisions whose text is absent from the wiki or the export.
	Missing  int       `json:"missing,omitzero"`
	Rewrites []Rewrite `json:"rewrites,omitempty"`
	// MovedTo is the ID of the page that now has the revisions, if the original page ID no longer exists.
	MovedTo int64 `json:"moved_to,omitzero"`
	// Withdrawn is the reason why the page is deleted or private upstream, or empty if it is neither.
	Withdrawn string `json:"withdrawn,omitempty"`
	// ListedAt is the time at which a full sync started to fetch its revision list. It is zero for an incremental sync.
	ListedAt time.Time `json:"listed_at,omitzero"`
	// SubmissionCutoff is the time up to which this sync satisfies the page's submissions.
	SubmissionCutoff time.Time `json:"answers,omitzero"`
}

// PushResult is the result of one attempt to push to the forge.
type PushResult struct {
	// Done is false if another push is required after the delay Wait.
	Done bool          `json:"done"`
	Wait time.Duration `json:"wait,omitzero"`
}

// IndexRequest is a request to update a mirror's history index to its last commit.
type IndexRequest struct {
	wiki.PageKey
	// Citations is set if the index must also count the citations that each edit adds and removes.
	Citations bool `json:"citations,omitzero"`
}

// Rewrite records that a repository's history was replaced, and why.
type Rewrite struct {
	Reason  string `json:"reason"`
	OldHead string `json:"old_head"`
	NewHead string `json:"new_head"`
}
