package dump

import (
	"path"
	"strings"
)

// These are the keys of the namespaces that held CSS and JavaScript before schema 0.8 added content models.
const (
	userNamespaceKey      = "2"
	interfaceNamespaceKey = "8"
)

// siteInfo is the part of <siteinfo> that the reader uses.
type siteInfo struct {
	base string
	// The namespaces' names are in the wiki's language.
	userNamespace, interfaceNamespace string
}

func (r *Reader) readSiteInfo(start tag) error {
	r.site = siteInfo{}
	return r.scanner.readChildren(start, func(child tag) error {
		switch child.name {
		case "base":
			base, err := r.scanner.readString(child, maxFieldBytes)
			r.site.base = strings.TrimSpace(base)
			return err
		case "namespaces":
			return r.scanner.readChildren(child, r.readNamespace)
		}
		return r.scanner.skipElement(child)
	})
}

func (r *Reader) readNamespace(element tag) (err error) {
	switch element.getAttribute("key") {
	case userNamespaceKey:
		r.site.userNamespace, err = r.scanner.readString(element, maxFieldBytes)
	case interfaceNamespaceKey:
		r.site.interfaceNamespace, err = r.scanner.readString(element, maxFieldBytes)
	default:
		err = r.scanner.skipElement(element)
	}
	return err
}

// inferModel returns the content model that MediaWiki assigns to a page with the given title.
func (s siteInfo) inferModel(title string) string {
	namespace, name, _ := strings.Cut(title, ":")
	isUserSubpage := namespace == s.userNamespace && strings.Contains(name, "/")
	if namespace != "" && (namespace == s.interfaceNamespace || isUserSubpage) {
		switch path.Ext(name) {
		case ".css":
			return "css"
		case ".js":
			return "javascript"
		}
	}
	return "wikitext"
}
