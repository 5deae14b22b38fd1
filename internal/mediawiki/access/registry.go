// Package access records which wikis are private, which means that they reject all anonymous reads.
//
// Start with [Registry]. A poll, a sync or a citation check can be the first to detect that a wiki's access has changed.
// Each calls [Registry.SetWikiPrivate], which applies the change to all stored content of the wiki in one transaction.
package access

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Dependent stores content whose visibility depends on whether its wiki is private.
type Dependent interface {
	// ApplyWikiAccess runs in the transaction that records a change of a wiki's access.
	ApplyWikiAccess(tx *db.Tx, id wiki.ID, private bool)
	// RecheckHost schedules requests to all wikis on host, whose responses show which of them are private.
	RecheckHost(ctx context.Context, host string) error
}

// Registry stores which wikis are private. It is safe for concurrent use.
type Registry struct {
	db         *db.DB
	dependents []Dependent
}

// NewRegistry returns a registry that is stored in database. dependents must cover all kinds of content in that
// database.
func NewRegistry(database *db.DB, dependents ...Dependent) *Registry {
	return &Registry{db: database, dependents: dependents}
}

// IsWikiPrivate reports whether the wiki id was last found to reject all anonymous reads.
func (r *Registry) IsWikiPrivate(ctx context.Context, id wiki.ID) (bool, error) {
	return r.db.Readers.SelectOne(ctx, db.OneColumn[bool], `SELECT EXISTS (SELECT 1 FROM closed_wikis WHERE wiki = $1)`, id)
}

// SetWikiPrivate records whether the wiki id rejects all anonymous reads. If that has changed, it updates all
// dependents.
func (r *Registry) SetWikiPrivate(ctx context.Context, id wiki.ID, private bool) error {
	if wasPrivate, err := r.IsWikiPrivate(ctx, id); err != nil || wasPrivate == private {
		return err
	}
	return r.db.WriteDurably(ctx, func(tx *db.Tx) {
		if private {
			tx.Exec(`INSERT INTO closed_wikis VALUES ($1) ON CONFLICT DO NOTHING`, id)
		} else {
			tx.Exec(`DELETE FROM closed_wikis WHERE wiki = $1`, id)
		}
		for _, dependent := range r.dependents {
			dependent.ApplyWikiAccess(tx, id, private)
		}
	})
}

// RecheckHost makes all dependents check each wiki on host. Call it after a rejection by a wiki whose ID is unknown: a
// private wiki does not reveal its ID.
func (r *Registry) RecheckHost(ctx context.Context, host string) error {
	for _, dependent := range r.dependents {
		if err := dependent.RecheckHost(ctx, host); err != nil {
			return err
		}
	}
	return nil
}
