// Package cite extracts the identifiers of cited works from wikitext, and computes the difference between the citations
// of two revisions.
//
// Start with [Scan] and [PageChange.ComputeDeltas].
package cite

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// Type is a kind of identifier.
type Type string

// These are the supported identifier types.
const (
	ArXiv   Type = "arxiv"
	Bibcode Type = "bibcode"
	DOI     Type = "doi"
	Handle  Type = "handle"
	ISBN    Type = "isbn"
	PMC     Type = "pmc"
	PMID    Type = "pmid"
)

// Identifier identifies a work. ID is in normal form, so all spellings of one identifier are equal.
type Identifier struct {
	Type Type   `json:"type"`
	ID   string `json:"id"`
}

// String returns the identifier in the form "doi:10.1038/abc", which Parse accepts.
func (i Identifier) String() string { return string(i.Type) + ":" + i.ID }

// Compare orders identifiers by Type, then by ID.
func (i Identifier) Compare(other Identifier) int {
	if i.Type != other.Type {
		return cmp.Compare(i.Type, other.Type)
	}
	return strings.Compare(i.ID, other.ID)
}

var resolverURLs = map[Type]string{
	ArXiv:   "https://arxiv.org/abs/",
	Bibcode: "https://ui.adsabs.harvard.edu/abs/",
	DOI:     "https://doi.org/",
	Handle:  "https://hdl.handle.net/",
	ISBN:    "https://search.worldcat.org/isbn/",
	PMC:     "https://pmc.ncbi.nlm.nih.gov/articles/",
	PMID:    "https://pubmed.ncbi.nlm.nih.gov/",
}

// URL returns the URL of the work at its type's resolver.
func (i Identifier) URL() string { return resolverURLs[i.Type] + (&url.URL{Path: i.ID}).EscapedPath() }

// Parse parses one identifier from user input: with a type prefix, as a URL, or bare if it is a DOI or an ISBN.
func Parse(text string) (_ Identifier, ok bool) {
	text = strings.TrimSpace(text)
	// Each candidate is wikitext that Scan may recognize as the identifier.
	candidates := []string{text, "|isbn=" + text}
	name, value, _ := strings.Cut(text, ":")
	statedType := Type(strings.ToLower(name))
	if resolverURLs[statedType] != "" {
		label := strings.Replace(string(statedType), string(Handle), "hdl", 1)
		candidates = []string{"|" + label + "=((" + strings.TrimSpace(value) + "))", text}
	}
	for _, candidate := range candidates {
		found := Scan([]byte(candidate))
		// One identifier can contain another, so keep only the stated type.
		if len(found) > 1 {
			found = slices.DeleteFunc(found, func(c Citation) bool { return c.Type != statedType })
		}
		if len(found) == 1 {
			return found[0].Identifier, true
		}
	}
	return Identifier{}, false
}

// Citation is an occurrence of an identifier in a text.
type Citation struct {
	Identifier
	// Written is ID in the letter case that the editor used. It is empty if that equals ID.
	Written string `json:"written,omitempty"`
}

// Set contains the citations of a text, sorted by Identifier.Compare. Its JSON is stored data.
type Set []Citation

// Without returns the citations of s that are not in other.
func (s Set) Without(other Set) (difference Set) {
	for _, c := range s {
		for len(other) > 0 && other[0].Compare(c.Identifier) < 0 {
			other = other[1:]
		}
		if len(other) == 0 || other[0].Identifier != c.Identifier {
			difference = append(difference, c)
		}
	}
	return difference
}
