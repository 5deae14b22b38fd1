package wikitest

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// selection holds the revisions that a query requests, in the order in which they are added to the result.
type selection struct {
	pages     []*Page
	revisions []revisionRef
	// getContinuation returns the JSON value of rvcontinue for a result with servedCount revisions, or "" if no more follow.
	getContinuation func(servedCount int) string
}

func (ref revisionRef) getRevision() *Revision { return &ref.page.Revisions[ref.index] }

// selectByIDs implements the revids parameter.
func (w *Wiki) selectByIDs(revisionIDs []string, continuation string) (s selection) {
	minID, _ := strconv.ParseInt(continuation, 10, 64)
	for _, revisionID := range revisionIDs {
		id, _ := strconv.ParseInt(revisionID, 10, 64)
		if ref, ok := w.revisions[id]; ok && id >= minID {
			s.revisions = append(s.revisions, ref)
			if !slices.Contains(s.pages, ref.page) {
				s.pages = append(s.pages, ref.page)
			}
		}
	}
	slices.SortFunc(s.revisions, func(a, b revisionRef) int { return cmp.Compare(a.getRevision().ID, b.getRevision().ID) })
	s.getContinuation = func(servedCount int) string {
		if servedCount == len(s.revisions) {
			return ""
		}
		// This token is a JSON number, whereas that of selectByRange is a string.
		return strconv.FormatInt(s.revisions[servedCount].getRevision().ID, 10)
	}
	return s
}

// selectByRange implements rvdir, rvstart, rvend, rvlimit and rvcontinue for one page.
func selectByRange(page *Page, r *http.Request) (s selection) {
	step := -1
	if r.FormValue("rvdir") == "newer" {
		step = 1
	}
	startIndex := findStartIndex(page, r, step)
	limit := maxListedRevisions
	if IsTextRequest(r) {
		limit = maxRevisionsWithText
	}
	if requestedLimit, err := strconv.Atoi(r.FormValue("rvlimit")); err == nil {
		limit = min(limit, requestedLimit)
	}
	end, err := time.Parse(time.RFC3339, r.FormValue("rvend"))
	hasEnd := err == nil
	isInRange := func(i int) bool {
		if i < 0 || i >= len(page.Revisions) {
			return false
		}
		return !hasEnd || (page.Revisions[i].Time-end.Unix())*int64(step) <= 0
	}

	s.pages = []*Page{page}
	for i := startIndex; isInRange(i) && len(s.revisions) < limit; i += step {
		s.revisions = append(s.revisions, revisionRef{page, i})
	}
	s.getContinuation = func(servedCount int) string {
		if i := startIndex + servedCount*step; isInRange(i) {
			return fmt.Sprintf(`"%d|%d"`, page.Revisions[i].Time, page.Revisions[i].ID)
		}
		return ""
	}
	return s
}

// findStartIndex returns the index of the first revision that r requests. step is 1 for rvdir=newer, and otherwise -1.
func findStartIndex(page *Page, r *http.Request, step int) int {
	first, ok := parseStart(r)
	if !ok {
		if step > 0 {
			return 0
		}
		return len(page.Revisions) - 1
	}
	if step < 0 && first.ID == 0 {
		first.ID = math.MaxInt64 // Include all revisions of that second.
	}
	index, found := slices.BinarySearchFunc(page.Revisions, first, Revision.Compare)
	if !found && step < 0 {
		index--
	}
	return index
}

// parseStart returns the time and the ID in rvcontinue, or else the time in rvstart.
func parseStart(r *http.Request) (start wiki.Edit, ok bool) {
	if token := r.FormValue("rvcontinue"); token != "" {
		_, err := fmt.Sscanf(token, "%d|%d", &start.Time, &start.ID)
		return start, err == nil
	}
	startTime, err := time.Parse(time.RFC3339, r.FormValue("rvstart"))
	return wiki.Edit{Time: startTime.Unix()}, err == nil
}

// truncateToSize returns the longest prefix of revisions whose texts total at most maxBytes.
func truncateToSize(revisions []revisionRef, maxBytes int) []revisionRef {
	totalBytes := 0
	for i, ref := range revisions {
		totalBytes += len(ref.getRevision().Text) + len(ref.getRevision().MediaInfo)
		if totalBytes > maxBytes {
			return revisions[:i]
		}
	}
	return revisions
}

// writeRevisions writes the result for s, truncated at Options.MaxResultBytes of text. As in MediaWiki, every selected page is listed,
// and has a "revisions" member only if one of its revisions fits.
func (w *Wiki) writeRevisions(out io.Writer, r *http.Request, s selection) {
	withText := IsTextRequest(r)
	served := s.revisions
	if withText {
		served = truncateToSize(served, w.opts.MaxResultBytes)
	}
	if token := s.getContinuation(len(served)); token != "" {
		fmt.Fprintf(out, `{"continue":{"rvcontinue":%s,"continue":"||"},`, token)
	} else {
		fmt.Fprint(out, `{"batchcomplete":true,`)
	}
	if len(served) < len(s.revisions) {
		fmt.Fprintf(out, `"warnings":{"result":{"warnings":"The result is truncated at %d bytes."}},`, w.opts.MaxResultBytes)
	}
	fmt.Fprint(out, `"query":{"pages":[`)
	for i, page := range s.pages {
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		fmt.Fprint(out, "{", page.formatInfo())
		separator, end := `,"revisions":[`, "}"
		for _, ref := range served {
			if ref.page == page {
				fmt.Fprint(out, separator)
				w.writeRevision(out, ref, withText)
				separator, end = ",", "]}"
			}
		}
		fmt.Fprint(out, end)
	}
	fmt.Fprint(out, "]}}")
}

func (w *Wiki) writeRevision(out io.Writer, ref revisionRef, withText bool) {
	r := ref.getRevision()
	var parentID int64
	if ref.index > 0 {
		parentID = ref.page.Revisions[ref.index-1].ID
	}
	// writeHiddenFlag writes the flag name if part is hidden, and reports whether the value of part may be written.
	writeHiddenFlag := func(part wiki.VisibilityFlags, name string) bool {
		if r.Hidden.Has(part) {
			fmt.Fprintf(out, `,%q:true`, name)
		}
		return !r.Hidden.Has(part) || w.opts.Admin
	}
	timestamp := time.Unix(r.Time, 0).UTC().Format(time.RFC3339)
	fmt.Fprintf(out, `{"revid":%d,"parentid":%d,"minor":%t,"timestamp":%q`, r.ID, parentID, r.Minor, timestamp)
	if writeHiddenFlag(wiki.HiddenUser, "userhidden") {
		fmt.Fprintf(out, `,"user":%s`, quoteJSON(r.User))
	}
	if writeHiddenFlag(wiki.HiddenComment, "commenthidden") {
		fmt.Fprintf(out, `,"comment":%s`, quoteJSON(r.Comment))
	}
	writeSlot := func(s slot) {
		fmt.Fprintf(out, `"size":%d,"contentmodel":%q`, len(s.text), s.model)
		if !withText {
			if writeHiddenFlag(wiki.HiddenText, "sha1hidden") {
				fmt.Fprintf(out, `,"sha1":%q`, s.sha1)
			}
			return
		}
		if !writeHiddenFlag(wiki.HiddenText, "texthidden") {
			return
		}
		if r.TextMissing {
			fmt.Fprint(out, `,"textmissing":true`)
			return
		}
		fmt.Fprint(out, `,"content":`)
		_, _ = out.Write(s.quotedText)
	}
	if withText {
		w.updateStats(func(s *Stats) { s.Texts = append(s.Texts, r.ID) })
	}
	if w.opts.Legacy {
		fmt.Fprint(out, ",")
		writeSlot(r.precomputedSlots[0])
		fmt.Fprint(out, "}")
		return
	}
	separator := `,"slots":{`
	for _, s := range r.precomputedSlots {
		fmt.Fprintf(out, `%s%q:{`, separator, s.role)
		writeSlot(s)
		separator = "},"
	}
	fmt.Fprint(out, "}}}")
}
