package event

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
)

// maxSubjectLength is the size limit of a Temporal search attribute in an SQL database, in bytes.
const maxSubjectLength = 255

// Subject describes an event for an operator. A field is empty if the event does not have it.
type Subject struct {
	// Type is the type of a job or a change, and otherwise the event's topic.
	Type string
	// Wiki is the wiki's host name.
	Wiki string
	// Title is the page's title, with spaces. For a purge of a URL that contains no title, it is the URL.
	Title string
}

// GetSubject reads the subject from a job, a purge, a recent change or a page change.
func (e Event) GetSubject() Subject {
	get := func(path string) string { return gjson.GetBytes(e.Data, path).Str }
	title := cmp.Or(get("params.title"), get("page_title"), get("page.page_title"), get("title"))
	subject := Subject{Type: cmp.Or(get("type"), e.Topic), Wiki: get("meta.domain"), Title: FormatTitle(title)}
	if address, err := url.Parse(get("meta.uri")); err == nil && address.Host != "" {
		subject.Wiki = cmp.Or(subject.Wiki, address.Host)
		// The URI of a job is a placeholder.
		if subject.Title == "" && !gjson.GetBytes(e.Data, "params").Exists() {
			subject.Title = getTitleFromURL(address)
		}
	}
	return Subject{Type: TruncateText(subject.Type), Wiki: TruncateText(subject.Wiki), Title: TruncateText(subject.Title)}
}

// String returns the type, followed by the quoted title if there is one.
func (s Subject) String() string {
	if s.Title == "" {
		return s.Type
	}
	return s.Type + ` of "` + s.Title + `"`
}

func getTitleFromURL(address *url.URL) string {
	title := address.Query().Get("title")
	for _, prefix := range []string{"/wiki/", "/index.php/"} {
		if _, rest, ok := strings.Cut(address.Path, prefix); ok {
			title = cmp.Or(title, rest)
		}
	}
	return cmp.Or(FormatTitle(title), address.Redacted())
}

// FormatTitle converts a title from an event or a URL to the form that Subject.Title has.
func FormatTitle(title string) string { return strings.ReplaceAll(TruncateText(title), "_", " ") }

// TruncateText returns text as valid UTF-8 that fits in a search attribute and contains no control characters.
func TruncateText(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), maxSubjectLength)], "")
	return strings.Map(func(r rune) rune { return max(r, ' ') }, text)
}
