package crossref

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
)

const (
	// BatchSize is the maximum number of DOIs in one request.
	BatchSize = 50
	// maxFilterBytes keeps a request URL below Crossref's limit of 4,096 bytes.
	maxFilterBytes = 3500
	maxTitleRunes  = 500
)

type record struct {
	DOI     string   `json:"DOI"`
	Title   []string `json:"title"`
	Journal []string `json:"container-title"`
	Issued  struct {
		Parts [][]int `json:"date-parts"`
	} `json:"issued"`
	// UpdatedBy lists the notices about this work. The record of a notice has the inverse field, update-to.
	UpdatedBy []struct {
		DOI     string `json:"DOI"`
		Type    string `json:"type"`
		Source  string `json:"source"`
		Updated struct {
			Time string `json:"date-time"`
		} `json:"updated"`
	} `json:"updated-by"`
}

// FetchWorks looks up dois, which must be in lower case, with as few requests as possible. After an error, it also
// returns the works that it has fetched so far.
func (c *Client) FetchWorks(ctx context.Context, dois []string) (map[string]cite.Work, error) {
	works := map[string]cite.Work{}
	// A comma in one DOI would make the whole filter invalid, so such DOIs are fetched individually.
	listable := slices.DeleteFunc(slices.Clone(dois), func(doi string) bool { return strings.Contains(doi, ",") })
	for len(listable) > 0 {
		doiCount := countDOIsInFilter(listable)
		if err := c.fetchList(ctx, listable[:doiCount], works); err != nil {
			return works, err
		}
		listable = listable[doiCount:]
	}
	for _, doi := range dois {
		if _, done := works[doi]; !done {
			work, err := c.fetchSingleWork(ctx, doi)
			if err != nil {
				return works, err
			}
			works[doi] = work
		}
	}
	return works, nil
}

// countDOIsInFilter returns how many leading elements of dois fit in one request. That is at least one.
func countDOIsInFilter(dois []string) int {
	dois = dois[:min(len(dois), BatchSize)]
	filterBytes := 0
	for i, doi := range dois {
		filterBytes += len(url.QueryEscape(",doi:" + doi))
		if filterBytes > maxFilterBytes && i > 0 {
			return i
		}
	}
	return len(dois)
}

// fetchList adds the result for each of dois to works. If Crossref rejects the request, which one malformed DOI can cause,
// it adds nothing and returns nil.
func (c *Client) fetchList(ctx context.Context, dois []string, works map[string]cite.Work) error {
	type workList struct {
		Items []record `json:"items"`
	}
	message, err := fetchMessage[workList](ctx, c, listLimit, "/works", url.Values{
		"filter": {"doi:" + strings.Join(dois, ",doi:")},
		"rows":   {strconv.Itoa(len(dois))},
		"select": {"DOI,title,container-title,issued,updated-by"},
	})
	if status, isRejected := errors.AsType[statusError](err); isRejected && status != http.StatusNotFound {
		return nil
	}
	if err != nil {
		return err
	}
	for _, doi := range dois {
		works[doi] = cite.Work{Lookup: cite.NotFound}
		if i := slices.IndexFunc(message.Items, func(r record) bool { return strings.EqualFold(r.DOI, doi) }); i >= 0 {
			works[doi] = message.Items[i].convertToWork()
		}
	}
	return nil
}

func (c *Client) fetchSingleWork(ctx context.Context, doi string) (cite.Work, error) {
	found, err := fetchMessage[record](ctx, c, singleRecordLimit, "/works/"+url.PathEscape(doi), url.Values{})
	status, isRejected := errors.AsType[statusError](err)
	switch {
	case status == http.StatusNotFound:
		return cite.Work{Lookup: cite.NotFound}, nil
	case isRejected:
		return cite.Work{Lookup: cite.Failed}, nil
	}
	return found.convertToWork(), err
}

// FetchAgency returns the registration agency of a DOI that Crossref has no record of, or "" if no other agency has registered it.
func (c *Client) FetchAgency(ctx context.Context, doi string) (string, error) {
	type agencyMessage struct {
		Agency struct {
			ID string `json:"id"`
		} `json:"agency"`
	}
	message, err := fetchMessage[agencyMessage](ctx, c, singleRecordLimit, "/works/"+url.PathEscape(doi)+"/agency", url.Values{})
	// If the agency is Crossref itself, the DOI is not indexed yet, or is an alias.
	if _, isRejected := errors.AsType[statusError](err); isRejected || message.Agency.ID == "crossref" {
		return "", nil
	}
	return message.Agency.ID, err
}

func (r record) convertToWork() cite.Work {
	work := cite.Work{Lookup: cite.Found, Title: getPlainTitle(r.Title), Journal: getPlainTitle(r.Journal)}
	if parts := r.Issued.Parts; len(parts) > 0 && len(parts[0]) > 0 {
		work.Year = parts[0][0]
	}
	for _, update := range r.UpdatedBy {
		date, _, _ := strings.Cut(update.Updated.Time, "T")
		notice := cite.Notice{Type: strings.ToLower(update.Type), DOI: update.DOI, Date: date, Source: update.Source}
		work.Notices = append(work.Notices, notice)
	}
	slices.SortStableFunc(work.Notices, func(a, b cite.Notice) int { return cmp.Compare(a.Date, b.Date) })
	work.Retracted = cite.IsRetracted(work.Notices)
	return work
}

// getPlainTitle returns the first of titles without HTML markup, truncated to maxTitleRunes.
func getPlainTitle(titles []string) string {
	if len(titles) == 0 {
		return ""
	}
	var text strings.Builder
	for tokens := html.NewTokenizer(strings.NewReader(titles[0])); tokens.Next() != html.ErrorToken; {
		if token := tokens.Token(); token.Type == html.TextToken {
			text.WriteString(token.Data)
		}
	}
	line := []rune(strings.Join(strings.Fields(text.String()), " "))
	return string(line[:min(len(line), maxTitleRunes)])
}
