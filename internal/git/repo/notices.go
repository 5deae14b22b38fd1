package repo

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// The notices are the files that the first commit adds, and that all later commits inherit unchanged.
const (
	ReadmeFile  = "README.md"
	licenseFile = "LICENSE"
)

func isNotice(f File) bool { return f.Name == ReadmeFile || f.Name == licenseFile }

// markdownSyntaxPattern matches the characters that Markdown could interpret as formatting, a link or HTML in a heading.
var markdownSyntaxPattern = regexp.MustCompile("[\\\\`*_~\\[\\]<>&#!|$:@]")

func formatReadme(page wiki.Page) string {
	return fmt.Sprintf(`# %s

The history of the wiki page <%s>, one commit for each revision.

The page's editors wrote the text, and each commit names its editor. See LICENSE for the terms of reuse.
`, markdownSyntaxPattern.ReplaceAllString(toSingleLine(page.Title), `\$0`), page.URL())
}

// identifyNotice returns the file name of the notice whose format matches text. ok is false if text is not a notice.
func identifyNotice(text []byte) (name string, ok bool) {
	if bytes.HasPrefix(text, []byte(knownLicensePrefix)) || bytes.HasPrefix(text, []byte(unknownLicensePrefix)) {
		return licenseFile, true
	}
	return ReadmeFile, readmeStartPattern.Match(text)
}

const (
	knownLicensePrefix   = "The wiki publishes this page's text under the licence at\n\n    "
	unknownLicensePrefix = "No licence is recorded for this page's text. For the terms of reuse, see the wiki at\n\n    "
)

func formatLicense(page wiki.Page) string {
	if licenseURL := toSingleLine(wiki.NormalizeLicenseURL(page.License)); licenseURL != "" {
		return knownLicensePrefix + licenseURL + "\n"
	}
	return unknownLicensePrefix + page.URL() + "\n"
}
