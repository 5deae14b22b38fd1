// Package web embeds the service's web pages. They are static files, which any other web server can also serve. Start
// with [Serve].
package web

import (
	"cmp"
	"embed"
	"io/fs"
	"net/http"
	"strings"
)

//go:embed static
var files embed.FS

// contentSecurityPolicy restricts a page's resources and requests to its own origin.
const contentSecurityPolicy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Serve serves the static file that r requests. If r is not a GET or HEAD request for such a file, it writes nothing
// and returns false.
func Serve(w http.ResponseWriter, r *http.Request) bool {
	name := "static/" + cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "index.html")
	if _, err := fs.Stat(files, name); err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeFileFS(w, r, files, name)
	return true
}
