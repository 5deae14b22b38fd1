package catalog

// Only the functions in this file decide which mirrors anonymous clients and forges may receive. Each condition lists
// what must be true for content to be public, so an unforeseen state is private.

// IsDiscoverable reports whether an anonymous client may know that the mirror exists, and read its title and state.
// Publishing does not reveal the title of a withheld mirror, since its page may be suppressed.
func (m Mirror) IsDiscoverable() bool {
	return !m.Blocked && (m.AnonymouslyReadable || m.Published && !m.IsWithheld())
}

// IsPublic reports whether an anonymous client may read the mirror's commits. Published substitutes for Verified, but
// does not expose content that the wiki is known to hide.
func (m Mirror) IsPublic() bool {
	return m.IsDiscoverable() && (m.Verified || m.Published) && !m.IsWithheld()
}

// IsWithheld reports whether the mirror may contain content that its wiki has deleted or hidden.
func (m Mirror) IsWithheld() bool {
	return m.State == Withdrawn || m.WasWithdrawn || m.ErasurePending
}

// erasurePendingExpression computes Mirror.ErasurePending. A pending rewrite counts because the objects that it
// replaces can still be fetched by their hashes.
const erasurePendingExpression = `(EXISTS (SELECT 1 FROM pending_hidings h WHERE h.wiki = mirrors.wiki AND h.page_id = mirrors.page_id)
	OR EXISTS (SELECT 1 FROM rewrites r WHERE r.wiki = mirrors.wiki AND r.page_id = mirrors.page_id AND r.pending))`
