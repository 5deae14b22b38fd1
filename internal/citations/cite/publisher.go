package cite

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// A publisher's URL often continues after the DOI, and a DOI may itself contain slashes. However, each publisher's own
// DOIs have a known structure, so on its hosts they are truncated to that structure. The DOIs of other registrants are
// not truncated, because publishers also host journals that they have acquired.

// publisherLayout describes the DOIs in the URLs of one publisher.
type publisherLayout struct {
	// domains have two labels, and include their subdomains.
	domains []string
	// singleSegment lists the registrants, as in 10.REGISTRANT, whose suffix has no slash outside a SICI (Serial Item
	// and Contribution Identifier).
	singleSegment []string
	// pattern matches the other DOIs at the start of a path. It may be nil.
	pattern *regexp.Regexp
}

func compileDOIPattern(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`^(?i:10\.(?:` + pattern + `))`)
}

var publisherLayouts = []publisherLayout{
	{
		domains:       []string{"wiley.com"},
		singleSegment: []string{"1002", "1029", "1034", "1046", "1111", "1113", "1196", "1890"},
		pattern:       compileDOIPattern(`1112/[a-z]+/[^/]+|1155/\d{4}/\d+`),
	},
	{
		domains: []string{"biorxiv.org", "medrxiv.org"},
		pattern: compileDOIPattern(`(?:1101|64898)/(?:\d{4}\.\d\d\.\d\d\.)?\d{6,}`),
	},
	{
		domains: []string{
			"oup.com", "oxfordjournals.org", "oxforddnb.com", "oxfordreference.com", "oxfordre.com", "oxfordscholarship.com",
			"universitypressscholarship.com", "oxfordmusiconline.com", "oxfordartonline.com", "ukwhoswho.com", "anb.org",
		},
		singleSegment: []string{"1086", "1111", "1210"},
		pattern:       compileDOIPattern(`1093/(?:oxfordjournals\.[^/]+|[^/]+/[^/]+)`),
	},
	{
		domains:       []string{"springer.com", "biomedcentral.com", "springeropen.com"},
		singleSegment: []string{"1007", "1023", "1057", "1186"},
		pattern:       compileDOIPattern(`1140/epj[a-z]*/[^/]+`),
	},
	{
		domains:       []string{"iop.org"},
		singleSegment: []string{"1086"},
		// After the ISSN come the volume, issue and article, or an article's hexadecimal id.
		pattern: compileDOIPattern(`(?:1088|3847)/\d{4}-\d{3}[\dx]/(?:\d+/[^/]+/[^/]+|[a-f][\da-f]{5}\b)`),
	},
	{domains: []string{"frontiersin.org"}, pattern: compileDOIPattern(`3389/[a-z]+\.\d{4}\.\d{5,}`)},
	{domains: []string{"plos.org", "plosone.org"}, singleSegment: []string{"1371"}, pattern: compileDOIPattern(`1371/annotation/[^/]+`)},
	{domains: []string{"aacrjournals.org"}, singleSegment: []string{"1158"}},
	{domains: []string{"acm.org"}, singleSegment: []string{"1145", "5555"}},
	{domains: []string{"acs.org"}, singleSegment: []string{"1021"}},
	{domains: []string{"aip.org", "scitation.org"}, singleSegment: []string{"1063"}},
	{domains: []string{"annualreviews.org"}, singleSegment: []string{"1146"}},
	{domains: []string{"aps.org"}, singleSegment: []string{"1103"}},
	{domains: []string{"ashpublications.org"}, singleSegment: []string{"1182"}},
	{domains: []string{"biologists.com"}, singleSegment: []string{"1242"}},
	{domains: []string{"emerald.com", "emeraldinsight.com"}, singleSegment: []string{"1108"}},
	{domains: []string{"mit.edu"}, singleSegment: []string{"1162"}},
	{domains: []string{"nejm.org"}, singleSegment: []string{"1056"}},
	{domains: []string{"pnas.org"}, singleSegment: []string{"1073"}},
	{domains: []string{"royalsocietypublishing.org"}, singleSegment: []string{"1098"}},
	{domains: []string{"rupress.org"}, singleSegment: []string{"1083", "1084", "1085"}},
	{domains: []string{"sagepub.com"}, singleSegment: []string{"1177"}},
	{domains: []string{"science.org", "sciencemag.org"}, singleSegment: []string{"1126"}},
	{domains: []string{"tandfonline.com"}, singleSegment: []string{"1080", "3109"}},
}

var layoutsByDomain = func() map[string]*publisherLayout {
	layouts := map[string]*publisherLayout{}
	for i, layout := range publisherLayouts {
		for _, domain := range layout.domains {
			layouts[domain] = &publisherLayouts[i]
		}
	}
	return layouts
}()

// findPublisherLayout tries each pair of adjacent labels, since library proxies extend the host, as in
// onlinelibrary-wiley-com.proxy.example.edu. It returns nil for an unknown host.
func findPublisherLayout(host []byte) *publisherLayout {
	var previousLabel string
	for label := range strings.SplitSeq(strings.ReplaceAll(strings.ToLower(string(host)), "-", "."), ".") {
		if layout := layoutsByDomain[previousLabel+"."+label]; layout != nil {
			return layout
		}
		previousLabel = label
	}
	return nil
}

// viewerSuffixes follow a DOI without a slash, as in SAGE's /doi/pdf/DOI+html.
var viewerSuffixes = []string{"+html"}

// applyPublisherLayout truncates doi to its publisher's structure. urlPrefix is the URL from its host up to the DOI.
func (s *scanner) applyPublisherLayout(urlPrefix, doi []byte) []byte {
	host, _, _ := bytes.Cut(urlPrefix, []byte("/"))
	layout := findPublisherLayout(host)
	if layout == nil {
		return doi
	}
	length := layout.measureDOI(trimSuffixes(doi, viewerSuffixes))
	if length == len(doi) {
		return doi
	}
	s.dependsOnVersion = true
	return trimSuffixes(doi[:length], fileSuffixes)
}

// measureDOI returns the length of the DOI at the start of path, or len(path) if its structure is unknown.
func (l *publisherLayout) measureDOI(path []byte) int {
	if l.pattern != nil {
		if match := l.pattern.Find(path); match != nil {
			return len(match)
		}
	}
	prefix, _, _ := bytes.Cut(path, []byte("/"))
	if !slices.Contains(l.singleSegment, strings.TrimPrefix(string(prefix), "10.")) {
		return len(path)
	}
	// A SICI has slashes in double issues, as in 37:3/4<197::AID-HRM2>3.0.CO;2-W.
	searchStart := max(len(prefix), bytes.LastIndexByte(path, '>')) + 1
	if searchStart < len(path) {
		if slashIndex := bytes.IndexByte(path[searchStart:], '/'); slashIndex >= 0 {
			return searchStart + slashIndex
		}
	}
	return len(path)
}
