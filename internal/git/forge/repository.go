package forge

// Repository identifies a repository on a forge.
type Repository struct {
	// Forge identifies the forge and the owner, so that credentials are never sent to a different host.
	Forge            string
	Name             string
	WebURL, CloneURL string
	// Private is set if wikiflow has made the repository private. Only then may wikiflow make it public.
	Private bool
}
