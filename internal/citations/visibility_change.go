package citations

import (
	"context"
	"slices"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// ApplyVisibilityChanges applies the visibility changes among changes to the stored deltas. It is idempotent. A citations rule
// applies the same events again when it reaches them, because earlier events in its journal may have added deltas.
func ApplyVisibilityChanges(ctx context.Context, citationCatalog *catalog.Catalog, changes []change.Change) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c change.Change) bool { return !c.HidesContent() })
	if len(changes) == 0 {
		return nil
	}
	wikis, err := citationCatalog.ListCitingWikis(ctx)
	if err != nil {
		return err
	}
	for _, id := range wikis {
		hidden := catalog.HiddenContent{Wiki: id}
		for _, c := range changes {
			if c.IsOnWiki(id) {
				addHiddenChange(&hidden, c)
			}
		}
		if err := citationCatalog.ApplyHiddenContent(ctx, hidden); err != nil {
			return err
		}
	}
	return nil
}

// addHiddenChange adds the content that c hides to hidden.
func addHiddenChange(hidden *catalog.HiddenContent, c change.Change) {
	switch {
	case c.Suppressed:
		hidden.SuppressedPages = append(hidden.SuppressedPages, c.PageID)
	case c.Kind == change.LogVisibilityChanged && c.HiddenFlags.Has(wiki.HiddenUser):
		hidden.Performers = append(hidden.Performers, c.IDs...)
	case c.Kind == change.VisibilityChanged && len(c.IDs) == 0:
		hidden.DeletedTitles = append(hidden.DeletedTitles, c.Titles[0])
	case c.Kind == change.VisibilityChanged:
		for _, revision := range c.IDs {
			addHiddenRevision(hidden, revision, c.HiddenFlags, c.Titles[0])
		}
	}
}

// addHiddenRevision adds the parts of revision that flags hide to hidden. title is the title of the revision's page.
func addHiddenRevision(hidden *catalog.HiddenContent, revision int64, flags wiki.VisibilityFlags, title string) {
	if flags.Has(wiki.HiddenUser) {
		hidden.Editors = append(hidden.Editors, revision)
	}
	if flags.Has(wiki.HiddenText) {
		hidden.Texts = append(hidden.Texts, revision)
		if !slices.Contains(hidden.TextTitles, title) {
			hidden.TextTitles = append(hidden.TextTitles, title)
		}
	}
}

// redactEditors removes the editor names from the deltas of each page for which a stream has redacted an event. The
// page keeps the flag, because the API still returns the names, including those of revisions whose events were missed.
func (b *batch) redactEditors() {
	for _, pending := range b.changes {
		if !pending.EditorsRedacted {
			continue
		}
		for _, p := range b.pages {
			isPageOfEvent := p.PageID == pending.PageID || p.PageID == b.revisions[pending.Revision].PageID
			if isPageOfEvent && p.isTracked && !p.EditorsRedacted {
				p.EditorsRedacted = true
				p.changed = true
				b.update.RedactedPages = append(b.update.RedactedPages, p.PageID)
			}
		}
	}
	for i, delta := range b.update.Deltas {
		if b.pages[delta.PageID].EditorsRedacted {
			b.update.Deltas[i].Editor = ""
		}
	}
}
