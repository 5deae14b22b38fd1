package mirror

import (
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
)

// branchSummary holds the statistics of a main branch that are stored in the catalog and shown to the user.
type branchSummary struct {
	head        plumbing.Hash
	commitCount int
	// missingCount is the number of commits whose revision lacks a text.
	missingCount                int
	firstRevision, lastRevision int64
}

func summarizeLog(log repo.Log) *branchSummary {
	summary := &branchSummary{}
	for _, commit := range log {
		summary.add(commit)
	}
	return summary
}

// add updates the summary with the branch's next commit.
func (s *branchSummary) add(commit repo.Commit) {
	if s.commitCount == 0 {
		s.firstRevision = commit.ID
	}
	if commit.Missing {
		s.missingCount++
	}
	s.head = commit.Hash
	s.lastRevision = max(s.lastRevision, commit.ID)
	s.commitCount++
}

// copyTo sets the fields of progress that describe the main branch.
func (s *branchSummary) copyTo(progress *payload.Progress) {
	progress.Head = formatHead(s.head)
	progress.Commits = s.commitCount
	progress.Missing = s.missingCount
}

func (s *branchSummary) toContents() catalog.Contents {
	return catalog.Contents{Head: formatHead(s.head), Commits: s.commitCount, FirstRevision: s.firstRevision, LastRevision: s.lastRevision}
}

// formatHead returns head in hexadecimal, or "" for the zero hash of an empty branch.
func formatHead(head plumbing.Hash) string {
	if head.IsZero() {
		return ""
	}
	return head.String()
}
