// Package wiki defines the types that the API client, the dump reader and the repositories share.
// It performs no I/O.
//
// Start with [ID], which identifies a wiki, [PageKey], which identifies a page, and [Revision].
package wiki

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// ID identifies a wiki by its host, port and base path, as in "en.wikipedia.org/wiki". It has no scheme, so that a wiki
// keeps its ID when it moves to HTTPS.
type ID string

// DeriveID derives a wiki's ID from mainPageURL, which is the "base" field of both siteinfo and an XML export.
func DeriveID(mainPageURL string) (ID, error) {
	u, err := ParseURL(mainPageURL)
	if err != nil {
		return "", err
	}
	if IsWikimedia(u.Hostname()) {
		// The path is ignored, because some Wikimedia main pages are subpages or are served at the root.
		return ID(u.Hostname() + "/wiki"), nil
	}
	path := u.EscapedPath()
	if before, _, found := strings.Cut(path, "/index.php"); found {
		path = before
	} else {
		path = path[:max(0, strings.LastIndexByte(path, '/'))]
	}
	return ID(u.Host + path), nil
}

// ParseURL parses an HTTP or HTTPS URL whose scheme may be omitted. It converts the host to lower case and removes a
// default port.
func ParseURL(rawURL string) (*url.URL, error) {
	absoluteURL := strings.TrimSpace(rawURL)
	if before, _, found := strings.Cut(absoluteURL, "://"); !found || strings.ContainsAny(before, "/?") {
		absoluteURL = strings.TrimPrefix(absoluteURL, "//")
		absoluteURL = guessScheme(absoluteURL) + "://" + absoluteURL
	}
	u, err := url.Parse(absoluteURL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("not an HTTP or HTTPS URL, such as https://en.wikipedia.org/wiki/Finch")
	}
	u.Host = strings.ToLower(u.Host)
	if port := u.Port(); u.Scheme == "http" && port == "80" || u.Scheme == "https" && port == "443" {
		u.Host = strings.TrimSuffix(u.Host, ":"+port)
	}
	return u, nil
}

// guessScheme returns "https", except for hosts that rarely have a certificate: those with a port other than 443 or
// 8443, IP addresses, and names without a dot. Links in stored repositories depend on the result, so it must not
// change.
func guessScheme(rawURL string) string {
	host, _, _ := strings.Cut(rawURL, "/")
	if _, port, err := net.SplitHostPort(host); err == nil {
		if port == "443" || port == "8443" {
			return "https"
		}
		return "http"
	}
	if !strings.Contains(host, ".") || net.ParseIP(host) != nil {
		return "http"
	}
	return "https"
}

// Host returns the wiki's host, including the port if it has one.
func (id ID) Host() string {
	host, _, _ := strings.Cut(string(id), "/")
	return host
}

// Hostname returns the wiki's host without a port.
func (id ID) Hostname() string { return (&url.URL{Host: id.Host()}).Hostname() }

// TitleURL returns the URL of the wiki's page with the given title.
func (id ID) TitleURL(title string) string {
	return fmt.Sprintf("%s://%s/?title=%s", guessScheme(string(id)), id, url.QueryEscape(title))
}

// PageKey identifies a page permanently: a move changes its title, but not its key.
type PageKey struct {
	Wiki   ID    `json:"wiki"`
	PageID int64 `json:"page_id"`
}

// String formats the key as in "en.wikipedia.org/wiki/11711".
func (k PageKey) String() string {
	return string(k.Wiki) + "/" + strconv.FormatInt(k.PageID, 10)
}

// ParsePageKey is the inverse of PageKey.String. If s does not end in a number, the result's PageID is zero.
func ParsePageKey(s string) PageKey {
	slashIndex := strings.LastIndexByte(s, '/')
	id, _ := strconv.ParseInt(s[slashIndex+1:], 10, 64)
	return PageKey{Wiki: ID(s[:max(slashIndex, 0)]), PageID: id}
}

// URL returns a URL that refers to the page by its ID.
func (k PageKey) URL() string {
	return fmt.Sprintf("%s://%s/?curid=%d", guessScheme(string(k.Wiki)), k.Wiki, k.PageID)
}

// Page holds the page metadata that is written to a new repository.
type Page struct {
	PageKey
	Title string `json:"title"`
	// License is the URL of the wiki's licence, or empty if the wiki declares none.
	License string `json:"license,omitempty"`
}
