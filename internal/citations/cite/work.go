package cite

import "slices"

// Lookup is the result of looking up a DOI in Crossref.
type Lookup string

// These are the values of Lookup. A DOI that Crossref does not have may still be valid.
const (
	Found       Lookup = "found"
	OtherAgency Lookup = "other_agency"
	NotFound    Lookup = "not_found"
	Failed      Lookup = "failed"
)

// Work is the metadata of a DOI. Its JSON is stored data.
type Work struct {
	Lookup    Lookup   `json:"lookup"`
	Agency    string   `json:"agency,omitempty"`
	Title     string   `json:"title,omitempty"`
	Journal   string   `json:"journal,omitempty"`
	Year      int      `json:"year,omitzero"`
	Retracted bool     `json:"retracted"`
	Notices   []Notice `json:"notices,omitempty"`
}

// Notice is an update to a published work, such as a correction or a retraction.
type Notice struct {
	Type string `json:"type"`
	DOI  string `json:"doi"`
	// Date has the format 2010-02-06, or is empty.
	Date   string `json:"date,omitempty"`
	Source string `json:"source,omitempty"`
}

// IsRetracted reports whether notices, which must be sorted by date, contain a retraction, withdrawal or removal that
// no reinstatement follows.
func IsRetracted(notices []Notice) bool {
	for _, notice := range slices.Backward(notices) {
		switch notice.Type {
		case "retraction", "withdrawal", "removal":
			return true
		case "reinstatement":
			return false
		}
	}
	return false
}
