package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/cases"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// State is the status of a mirror's most recent sync.
type State string

// The states of a mirror.
const (
	Queued  State = "queued"
	Syncing State = "syncing"
	Current State = "current"
	Failed  State = "failed"
	// Withdrawn means that the page is deleted or private upstream.
	Withdrawn State = "withdrawn"
	// Imported means that the mirror was created from export files and has never been synced.
	Imported State = "imported"
)

// Mirror is the database row of one page's repository. If Contents differs from the repository, the repository is
// authoritative.
type Mirror struct {
	// SyncTarget.API is empty until the page has been looked up on its wiki.
	wiki.SyncTarget
	Contents
	// Name is assigned when the mirror is created, and does not change when the page is moved.
	Name  string
	State State
	// Detail is the reason for a failure or a withdrawal, or describes what a sync is waiting for.
	Detail string
	// Done and Total count the stored and the listed revisions of the most recent sync. While the revision list is
	// being fetched, Total is zero and Done counts the revisions listed so far.
	Done, Total int

	// AnonymouslyReadable is set if the wiki serves the page without a login. An import never sets it.
	AnonymouslyReadable bool
	// Verified is set if every commit has been compared with the wiki. An import never sets it.
	Verified bool
	// Published is set if the operator has made the mirror public.
	Published bool
	// Blocked is set if the operator has removed the mirror and blocked submissions of its page.
	Blocked bool
	// MovedTo is the new title that a move event has reported. It is cleared when a sync confirms that title.
	MovedTo string
	// WasWithdrawn is set by a withdrawal and cleared when a full sync finishes, regardless of State in between.
	WasWithdrawn bool
	// ErasurePending is set while the mirror has a pending visibility change, or a rewrite whose old objects still
	// exist.
	ErasurePending bool

	// SubmittedAt is when the mirror entered the service's sync queue, or zero if it is not queued.
	SubmittedAt time.Time
	// ReconciledAt is the start time of the last full sync that finished.
	ReconciledAt time.Time
	// ReconcileRequestedAt is when a full sync was last requested. One is due unless this is before ReconciledAt.
	ReconcileRequestedAt time.Time
	UpdatedAt            time.Time
	// NodeID identifies the node that recorded Head. It is set only if the store is shared.
	NodeID string
	// Remote is the zero value until the mirror has a repository on a forge.
	Remote Remote
}

// Contents describes a mirror's main branch.
type Contents struct {
	Head    string
	Commits int
	// FirstRevision is the revision ID of the first commit, and LastRevision is the highest revision ID.
	FirstRevision, LastRevision int64
}

const selectMirrors = `SELECT wiki, page_id, mirrors.name, title, api, license, state, detail, mirrors.head, commits, first_revision,
	done, total, readable, checked, published, blocked, submitted_at, updated_at, last_revision,
	background AND submitted_at > 0, reconciled_at, reconcile_asked_at, disk, moved_to, withdrawn, ` + erasurePendingExpression + `,
	COALESCE(forge, ''), COALESCE(remotes.name, ''), COALESCE(web_url, ''), COALESCE(clone_url, ''),
	COALESCE(private, FALSE), COALESCE(remotes.head, ''), COALESCE(shared, 0), outdated_since
	FROM mirrors LEFT JOIN remotes USING (wiki, page_id) `

// getMirrorColumns returns the scan destinations in m, in the column order of selectMirrors.
func getMirrorColumns(m *Mirror) []any {
	remote := &m.Remote
	return []any{
		&m.Wiki, &m.PageID, &m.Name, &m.Title, &m.API, &m.License, &m.State, &m.Detail, &m.Head, &m.Commits, &m.FirstRevision,
		&m.Done, &m.Total, &m.AnonymouslyReadable, &m.Verified, &m.Published, &m.Blocked,
		db.ScanMillis(&m.SubmittedAt),
		db.ScanMillis(&m.UpdatedAt),
		&m.LastRevision, &m.Background,
		db.ScanMillis(&m.ReconciledAt),
		db.ScanMillis(&m.ReconcileRequestedAt),
		&m.NodeID, &m.MovedTo, &m.WasWithdrawn, &m.ErasurePending,
		&remote.Forge, &remote.Name, &remote.WebURL, &remote.CloneURL, &remote.Private, &remote.Head, &remote.CommonCommitCount,
		db.ScanMillis(&remote.OutdatedSince),
	}
}

// GetMirror returns the mirror with the given key, or db.ErrNotFound.
func (c *Catalog) GetMirror(ctx context.Context, key wiki.PageKey) (Mirror, error) {
	return c.db.Primary.SelectOne(ctx, getMirrorColumns, selectMirrors+`WHERE wiki = $1 AND page_id = $2`, key.Wiki, key.PageID)
}

// FindMirrorOfPage returns the mirror with the ID of page, or else the mirror with its title and the highest page ID.
// It ignores mirrors without commits, and returns db.ErrNotFound if there is no match.
func (c *Catalog) FindMirrorOfPage(ctx context.Context, page wiki.Page) (Mirror, error) {
	return c.db.Primary.SelectOne(ctx, getMirrorColumns, selectMirrors+`WHERE wiki = $1 AND (page_id = $2 OR title = $3) AND commits > 0
		ORDER BY page_id = $2 DESC, page_id DESC`, page.Wiki, page.PageID, page.Title)
}

// FindMirrorByName returns the mirror whose current or former name is name, or db.ErrNotFound.
func (c *Catalog) FindMirrorByName(ctx context.Context, name string) (Mirror, error) {
	return c.db.Readers.SelectOne(ctx, getMirrorColumns,
		selectMirrors+`WHERE mirrors.name = $1 OR (former_name <> '' AND former_name = $1)`, name)
}

// ListMirrors returns all mirrors, sorted by wiki and title.
func (c *Catalog) ListMirrors(ctx context.Context) ([]Mirror, error) {
	mirrors, err := c.db.Readers.SelectAll(ctx, getMirrorColumns, selectMirrors)
	// ORDER BY would make SQLite sort entire rows in a temporary file.
	slices.SortFunc(mirrors, func(a, b Mirror) int {
		return cmp.Or(cmp.Compare(a.Wiki, b.Wiki), cmp.Compare(a.Title, b.Title), cmp.Compare(a.PageID, b.PageID))
	})
	return mirrors, err
}

// ListMatchingMirrors returns the mirrors, of any wiki, whose name is name, whose page ID is in pageIDs, or whose title is
// in titles.
func (c *Catalog) ListMatchingMirrors(ctx context.Context, name string, pageIDs []int64, titles []string) ([]Mirror, error) {
	placeholders, args := db.BindTexts(titles, db.SanitizeText(name))
	return c.db.Readers.SelectAll(ctx, getMirrorColumns, selectMirrors+`WHERE mirrors.name = $1
		OR page_id IN (`+db.JoinIntegers(pageIDs)+`) OR title IN (`+placeholders+`) ORDER BY wiki, title, page_id`, args...)
}

// ListMirrorsOnHost returns the mirrors of all wikis on host.
func (c *Catalog) ListMirrorsOnHost(ctx context.Context, host string) ([]Mirror, error) {
	return c.db.Readers.SelectAll(ctx, getMirrorColumns, selectMirrors+`WHERE `+db.WikiOnHost, db.BuildHostArgs(host)...)
}

// SearchQuery is the filter and the pagination of a mirror search.
type SearchQuery struct {
	// Text is a case-insensitive substring of the title or the wiki's host.
	Text string
	// IncludeUndiscoverable includes mirrors that are undiscoverable or withdrawn, and failed mirrors without commits.
	IncludeUndiscoverable bool
	Offset, Limit         int
}

// SearchMirrors returns the mirrors that match query, most recently updated first.
func (c *Catalog) SearchMirrors(ctx context.Context, query SearchQuery) ([]Mirror, error) {
	found, err := c.db.Readers.SelectAll(ctx, getMirrorColumns, selectMirrors+`WHERE search LIKE $1 ESCAPE '\'
		AND ($2 OR NOT blocked AND (readable OR published) AND state <> $3 AND (commits > 0 OR state <> $4))
		ORDER BY updated_at DESC, page_id LIMIT $5 OFFSET $6`,
		"%"+db.EscapeLike(normalizeSearchText(query.Text))+"%", query.IncludeUndiscoverable, Withdrawn, Failed, query.Limit, query.Offset)
	// The SQL condition only keeps pagination accurate. IsDiscoverable makes the access decision.
	return slices.DeleteFunc(found, func(m Mirror) bool { return !query.IncludeUndiscoverable && !m.IsDiscoverable() }), err
}

// normalizeSearchText folds the case of text and replaces underscores with spaces. It runs in Go because SQLite folds
// only ASCII letters.
func normalizeSearchText(text string) string {
	return cases.Fold().String(strings.ReplaceAll(text, "_", " "))
}

// buildSearchText returns the value of the search column for page.
func buildSearchText(page wiki.Page) string {
	return normalizeSearchText(page.Title + " " + page.Wiki.Host())
}

// ListPredecessors returns the other mirrors of the same wiki that may hold page under an earlier page ID: those that
// have its title, or whose first revision is firstRevision.
func (c *Catalog) ListPredecessors(ctx context.Context, page wiki.Page, firstRevision int64) ([]Mirror, error) {
	return c.db.Primary.SelectAll(ctx, getMirrorColumns, selectMirrors+`WHERE wiki = $1 AND page_id <> $2 AND title = $3
		UNION `+selectMirrors+`WHERE wiki = $1 AND page_id <> $2 AND first_revision = $4`,
		page.Wiki, page.PageID, page.Title, firstRevision)
}
