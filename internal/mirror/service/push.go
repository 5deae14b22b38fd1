package service

import (
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
)

// PushConditions are the inputs of [Service.ShouldPush] that depend on who starts the sync.
type PushConditions struct {
	// IsRemoteRequested is set if the sync is expected to create a remote repository when the mirror has none.
	IsRemoteRequested bool
	// MayBePublic is set if anonymous clients may know of the page. Otherwise it needs a private remote repository.
	MayBePublic bool
}

// ShouldPush reports whether a sync of m must push to the configured forge. m is the zero value for a page with no mirror yet.
//
// An existing remote repository is always updated, because it may contain content that the wiki has since hidden.
// A new one is created on request, or if the store is shared, because other nodes fetch the mirror from the forge.
func (s *Service) ShouldPush(m catalog.Mirror, conditions PushConditions) bool {
	forge := s.Manager.GetForge()
	if forge == nil {
		return false
	}
	if s.hasRemote(m) {
		return true
	}
	needsRemote := conditions.IsRemoteRequested || s.Dir.DB.IsShared()
	return needsRemote && (conditions.MayBePublic || forge.SupportsPrivate())
}

// hasRemote reports whether m has a repository on the configured forge.
func (s *Service) hasRemote(m catalog.Mirror) bool {
	forge := s.Manager.GetForge()
	if forge == nil {
		return false
	}
	_, exists := mirror.GetRemote(forge, m)
	return exists
}

// GetRemote returns the repository of m on the configured forge. ok is true if it exists or a pending sync will create it.
func (s *Service) GetRemote(m catalog.Mirror) (_ catalog.Remote, ok bool) {
	forge := s.Manager.GetForge()
	if forge == nil {
		return catalog.Remote{}, false
	}
	remote, exists := mirror.GetRemote(forge, m)
	// A mirror that has commits and is not submitted was created by a command, which does not push by default.
	isSubmitted := !m.SubmittedAt.IsZero() && !m.Background
	willExist := exists || m.Commits == 0 || isSubmitted
	return remote, willExist && (m.IsDiscoverable() || forge.SupportsPrivate())
}
