// Package forge manages the remote repositories of mirrors on GitHub or another git host, and pushes to and fetches from them.
//
// Start with [Forge], which manages repositories, and [Connection], which transfers packs.
package forge

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
)

// Forge is a git host. It is safe for concurrent use.
type Forge interface {
	// PlanRepository returns the URLs that a repository called name has or would have. It sends no request.
	PlanRepository(name string) Repository
	// Connect returns a connection to repository, which the caller must close.
	Connect(ctx context.Context, repository Repository) (*Connection, error)
	// PrepareRepository ensures that repository exists, and that it is private if metadata.Private is set.
	// It returns ErrCannotMakePrivate if the forge cannot guarantee the latter.
	PrepareRepository(ctx context.Context, repository Repository, metadata Metadata) (_ Repository, created bool, _ error)
	// MakePrivate makes repository private, if it exists. It returns ErrCannotMakePrivate if the forge does not support that.
	MakePrivate(ctx context.Context, repository Repository) error
	// MakePublic publishes a repository that wikiflow has made private.
	MakePublic(ctx context.Context, repository Repository) error
	// DeleteRepository deletes repository, or returns errors.ErrUnsupported.
	DeleteRepository(ctx context.Context, repository Repository, metadata Metadata) error
	// SupportsPrivate reports whether the forge can keep a repository private.
	SupportsPrivate() bool
	// GetMinPushInterval returns the minimum interval between two pushes to one repository.
	GetMinPushInterval() time.Duration
}

// Metadata describes the remote repository of a page.
type Metadata struct {
	Description string
	// Homepage is the page's URL by page ID. It identifies the repository as the mirror of that page.
	Homepage string
	Private  bool
	// IsVerified is set if the repository has already been verified to be the page's mirror, so Homepage is not compared.
	IsVerified bool
}

// New returns the forge that settings configures, or nil if it configures none.
// The processes that share coordinator also share the forge's rate limits.
func New(settings config.Config, coordinator *coordination.Coordinator) (Forge, error) {
	switch {
	case settings.GitHub != nil:
		return newGitHub(settings.GitHub, coordinator)
	case settings.Remote != nil:
		return genericHost{settings.Remote}, nil
	}
	return nil, nil
}
