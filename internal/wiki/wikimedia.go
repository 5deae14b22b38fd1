package wiki

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var wikimediaDomains = []string{
	"mediawiki.org", "wikibooks.org", "wikidata.org", "wikifunctions.org", "wikimedia.org",
	"wikinews.org", "wikipedia.org", "wikiquote.org", "wikisource.org", "wikiversity.org",
	"wikivoyage.org", "wiktionary.org",
}

// IsWikimedia reports whether host belongs to one of the Wikimedia Foundation's wikis.
func IsWikimedia(host string) bool {
	return slices.ContainsFunc(wikimediaDomains, func(domain string) bool { return IsInDomain(host, domain) })
}

// wikimediaHostAliases maps an alias to the canonical host, for the projects that have one main wiki. The aliases of
// language editions change over time, so the client discovers those by following redirects.
var wikimediaHostAliases = map[string]string{
	"mediawiki.org": "www.mediawiki.org", "wikidata.org": "www.wikidata.org", "wikifunctions.org": "www.wikifunctions.org",
	"www.wikisource.org": "wikisource.org",
}

// NormalizeWikimediaHost returns the desktop host of a Wikimedia wiki: en.wikipedia.org for en.m.wikipedia.org, and
// www.wikidata.org for m.wikidata.org and wikidata.org.
func NormalizeWikimediaHost(host string) string {
	if domain, ok := strings.CutPrefix(host, "m."); ok {
		host = "www." + domain
	}
	return cmp.Or(wikimediaHostAliases[host], strings.Replace(host, ".m.", ".", 1))
}

// IsInDomain reports whether host is domain or one of its subdomains.
func IsInDomain(host, domain string) bool {
	return host == domain || strings.HasSuffix(host, "."+domain)
}

const creativeCommonsPrefix = "https://creativecommons.org/licenses/"

// wikinewsLicenses holds the licences of the language editions that differ from the rest of Wikinews. The values come
// from wgRightsUrl in Wikimedia's production settings.
var wikinewsLicenses = map[string]string{
	"ar": "by-sa/4.0/", "de": "by/2.5/", "fa": "by-sa/4.0/", "fr": "by-sa/4.0/", "hu": "by/3.0/", "sv": "by-sa/4.0/",
}

// GetKnownLicense returns the URL of the wiki's licence if its host determines that, and otherwise "". It is needed
// because an export does not declare a licence.
func (id ID) GetKnownLicense() string {
	if language, ok := strings.CutSuffix(id.Host(), ".wikinews.org"); ok {
		if license, ok := wikinewsLicenses[language]; ok {
			return creativeCommonsPrefix + license
		}
		return creativeCommonsPrefix + "by/4.0/"
	}
	if IsWikimedia(id.Host()) {
		return creativeCommonsPrefix + "by-sa/4.0/"
	}
	return ""
}

var creativeCommonsPattern = regexp.MustCompile(`^(?:https?:)?//(?:www\.)?(creativecommons\.org/.*?)/?(?:deed\.[\w-]+)?$`)

// NormalizeLicenseURL normalizes licenseURL, so that a different scheme or a translation of the licence does not change a
// repository's hashes.
func NormalizeLicenseURL(licenseURL string) string {
	licenseURL = strings.TrimSpace(licenseURL)
	if match := creativeCommonsPattern.FindStringSubmatch(licenseURL); match != nil {
		return "https://" + match[1] + "/"
	}
	if strings.HasPrefix(licenseURL, "//") {
		return "https:" + licenseURL
	}
	return licenseURL
}
