package main

import (
	"context"
	"errors"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/console"
	"github.com/wikiflow/wikiflow/internal/wiki"
	"github.com/wikiflow/wikiflow/worker"
)

// runSync runs the sync workflow of page, and shows its progress until it ends.
func (c *commandContext) runSync(ctx context.Context, page mediawiki.ResolvedPage) (payload.Progress, error) {
	runtime, err := c.runtime.connect()
	if err != nil {
		return payload.Progress{}, err
	}
	stopProgress := c.console.ShowProgress(ctx, page.Title, console.Revisions, c.newSyncProgressFunc(runtime, page.Page))
	defer stopProgress()
	return runtime.Sync(ctx, page)
}

// newSyncProgressFunc returns a function that queries the sync of page. It also prints each new reason for a wait.
func (c *commandContext) newSyncProgressFunc(runtime *worker.Runtime, page wiki.Page) console.ProgressFunc {
	var lastWaitReason string
	return func(ctx context.Context) (console.Progress, error) {
		status, err := runtime.GetSyncStatus(ctx, page.PageKey)
		if errors.Is(err, worker.ErrUnreachable) {
			return console.Progress{Detail: "waiting for Temporal"}, nil
		}
		if status.WaitReason != "" && status.WaitReason != lastWaitReason {
			lastWaitReason = status.WaitReason
			c.console.PrintNotice("%s: %s", page.Title, status.WaitReason)
		}
		if isListing := status.RevisionListID == "" && (status.ListedCount > 0 || status.Total == 0); isListing {
			return console.Progress{Detail: "listing, " + console.FormatCount(status.ListedCount, "revision") + " so far"}, err
		}
		return console.Progress{Done: int64(status.Done), Total: int64(status.Total)}, err
	}
}
