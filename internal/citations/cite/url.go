package cite

import (
	"bytes"
	"cmp"
	"net/url"
	"regexp"
	"strings"
)

// urlPattern describes one form of a site's URLs. prefix matches the URL between the host and the identifier.
type urlPattern struct {
	prefix *regexp.Regexp
	read   func(*scanner, value)
}

// newURLPattern compiles pattern, which matches the path and query after the site's host.
func newURLPattern(read func(*scanner, value), pattern string) urlPattern {
	return urlPattern{regexp.MustCompile(`^(?i:` + pattern + `)`), read}
}

var siteAnchors = []anchor{
	newSiteAnchor("pubmed.ncbi.nlm.nih.gov/", newURLPattern((*scanner).readPMID, ``)),
	newSiteAnchor("pubmed.gov/", newURLPattern((*scanner).readPMID, ``)),
	newSiteAnchor("ncbi.nlm.nih.gov/",
		newURLPattern((*scanner).readPMC, `(?:labs/)?(?:pmc/)?articles/`),
		newURLPattern((*scanner).readPMID, `(?:m/)?pubmed/?(?:\?term=)?`),
		newURLPattern((*scanner).readPMID, `(?:sites/)?entrez\S*[?&;]db=pubmed&\S*?\b(?:list_uids|termtosearch|term|uid)=`),
		newURLPattern((*scanner).readEntrezQuery, `(?:sites/)?entrez[\w./]*\?`)),
	newSiteAnchor("pubmedcentral.",
		newURLPattern((*scanner).readPMC, `(?:nih\.)?gov/\w+\.fcgi\?\S*?\bartid=`),
		newURLPattern((*scanner).readPMID, `(?:nih\.)?gov/\w+\.fcgi\?\S*?\bpubmedid=`)),
	newSiteAnchor("pmc.org/", // Europe PMC
		newURLPattern((*scanner).readPMID, `(?:abstract|article)/med/`),
		newURLPattern((*scanner).readPMC, `(?:articles|(?:abstract|article)/pmc)/`)),
	newSiteAnchor("arxiv.org/", newURLPattern((*scanner).readArXiv, `(?:abs|pdf|html|ps)/`)),
	newSiteAnchor("adsabs.harvard.edu/",
		newURLPattern((*scanner).readBibcode, `/?#?(?:abs|full|pdf|link_gateway)/|cgi-bin/nph-iarticle_query\?`)),
	newSiteAnchor("hdl.handle.net/", newURLPattern((*scanner).readHandle, ``)),
}

// newSiteAnchor returns an anchor that matches host, and reads the identifier with the first of patterns that matches
// the URL.
func newSiteAnchor(host string, patterns ...urlPattern) anchor {
	return anchor{host, func(s *scanner, offset int) int {
		path := s.getTextAfter(offset + len(host))
		path = path[:countLeading(path, isURLByte)]
		if nextHostIndex := bytes.Index(path, []byte(host)); nextHostIndex >= 0 {
			// Stop at the next occurrence of host. Otherwise a chain of URLs would be matched repeatedly.
			path = path[:nextHostIndex]
		}
		for _, pattern := range patterns {
			if match := pattern.prefix.FindIndex(path); match != nil {
				pattern.read(s, value{text: path[match[1]:]})
				break
			}
		}
		return 0
	}}
}

// readEntrezQuery reads the query of NCBI's Entrez pages and E-utilities, whose parameters come in any order.
func (s *scanner) readEntrezQuery(v value) {
	// ParseQuery skips invalid parameters, and returns the others.
	query, _ := url.ParseQuery(strings.ReplaceAll(strings.ToLower(string(v.text)), "&amp;", "&"))
	id := value{text: []byte(cmp.Or(query.Get("id"), query.Get("list_uids"), query.Get("termtosearch"), query.Get("uid")))}
	// In elink.fcgi, the id belongs to dbfrom, and db is the target of the link.
	switch cmp.Or(query.Get("dbfrom"), query.Get("db")) {
	case "pubmed":
		s.readPMID(id)
		s.dependsOnVersion = true
	case "pmc":
		s.readPMC(id)
		s.dependsOnVersion = true
	}
}
