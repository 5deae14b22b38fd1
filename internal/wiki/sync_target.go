package wiki

// SyncTarget is a page with the parameters of its sync. It passes through workflow history, so its JSON is stored data.
type SyncTarget struct {
	Page
	// API is the URL of the wiki's api.php. If it is empty, the mirror can only be pushed.
	API string `json:"api"`
	// Contact tells the wiki's operators how to reach the user who requested the sync.
	Contact string `json:"contact,omitempty"`
	// Push is set if the sync also pushes the mirror to the forge.
	Push bool `json:"push,omitzero"`
	// Submitted is set if the service has started the sync, which then removes the mirror from the service's queue.
	Submitted bool `json:"submitted,omitzero"`
	// Background is set if no user is waiting for the sync.
	Background bool `json:"background,omitzero"`
}
