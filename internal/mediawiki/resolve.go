package mediawiki

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// ResolvedPage is the page that a URL refers to.
type ResolvedPage struct {
	wiki.SyncTarget
	// RedirectedFrom is the title of the redirect that was followed, if any.
	RedirectedFrom string
	// LoggedIn is set if the page was read with a login from this process's configuration.
	LoggedIn bool
	// Version is an opaque value that changes when the page is edited or its history is modified.
	Version string
}

// apiPage is a page as the API returns it.
type apiPage struct {
	ID               int64         `json:"pageid"`
	Title            string        `json:"title"`
	Namespace        int           `json:"ns"`
	Missing          bool          `json:"missing"`
	Special          bool          `json:"special"`
	Invalid          bool          `json:"invalid"`
	InvalidReason    string        `json:"invalidreason"`
	Redirect         bool          `json:"redirect"`
	LatestRevisionID int64         `json:"lastrevid"`
	Touched          string        `json:"touched"`
	Revisions        []apiRevision `json:"revisions"`
	// DeletedRevisions is the result of prop=deletedrevisions.
	DeletedRevisions []apiRevision `json:"deletedrevisions"`
	// Actions is the result of intestactions: whether the client may perform each action.
	Actions map[string]bool `json:"actions"`
}

// isReadDenied reports whether the client may not read this page, on a wiki that has permissions for each page.
func (p apiPage) isReadDenied() bool {
	isAllowed, isTested := p.Actions["read"]
	return isTested && !isAllowed
}

func (c *Client) newPageDeniedError() error {
	return fmt.Errorf("%s %w for this page: configure an account that has the right to read it", c.apiURL.Host, ErrPrivate)
}

// Resolve finds the wiki and the page that pageURL refers to. If followRedirect is set, a redirect resolves to its target,
// unless pageURL has redirect=no.
//
// With ErrPageNotFound, the result still has the wiki and the requested ID or title, because a mirror of that page may exist.
func (p *Pool) Resolve(ctx context.Context, pageURL PageURL, contact string, followRedirect bool) (ResolvedPage, error) {
	client, pageRef, err := p.discoverWiki(ctx, pageURL, contact)
	if err != nil {
		return ResolvedPage{}, err
	}
	info, err := client.getSiteInfo(ctx)
	if err != nil {
		return ResolvedPage{}, err
	}
	page, redirectedFrom, err := client.lookUpPageRef(ctx, pageRef, followRedirect && pageURL.getParam("redirect") != "no")
	resolved := ResolvedPage{
		API:      client.apiURL.String(),
		Contact:  contact,
		LoggedIn: client.HasLogin(),
		Wiki:     info.id,
		License:  info.license,
		PageID:   pageRef.PageID,
		Title:    page.Title,
	}
	if err != nil {
		return resolved, err
	}
	resolved.PageID = page.ID
	resolved.RedirectedFrom = redirectedFrom
	resolved.Version = fmt.Sprint(page.LatestRevisionID, " ", page.Touched)
	return resolved, nil
}

func (c *Client) lookUpPageRef(ctx context.Context, pageRef PageRef, followRedirect bool) (_ apiPage, redirectedFrom string, _ error) {
	if pageRef.RevisionID > 0 {
		// The API does not follow redirects in a query by revision ID, so a redirect needs a second query by page ID.
		page, _, err := c.lookUpPage(ctx, "revids", strconv.FormatInt(pageRef.RevisionID, 10), false)
		if err != nil || !page.Redirect || !followRedirect {
			return page, "", err
		}
		pageRef.PageID = page.ID
	}
	if pageRef.PageID > 0 {
		return c.lookUpPage(ctx, "pageids", strconv.FormatInt(pageRef.PageID, 10), followRedirect)
	}
	return c.lookUpTitles(ctx, pageRef.Titles, followRedirect)
}

// lookUpTitles returns the first of titles that exists. If none does, it returns the page and the error of the first title.
func (c *Client) lookUpTitles(ctx context.Context, titles []string, followRedirect bool) (apiPage, string, error) {
	var firstPage apiPage
	var firstErr error
	for _, title := range titles {
		// The API would treat "|" and U+001F as separators, and would convert invalid UTF-8 to a different title.
		if strings.ContainsAny(title, "|\x1f") || !utf8.ValidString(title) {
			return apiPage{}, "", fmt.Errorf("%q is not a valid title", title)
		}
		page, redirectedFrom, err := c.lookUpPage(ctx, "titles", title, followRedirect)
		if !errors.Is(err, ErrPageNotFound) {
			return page, redirectedFrom, err
		}
		if firstErr == nil {
			firstPage, firstErr = page, err
		}
	}
	return firstPage, "", firstErr
}

// lookUpPage queries the page that value identifies. paramName is "titles", "pageids" or "revids".
func (c *Client) lookUpPage(
	ctx context.Context, paramName, value string, followRedirect bool,
) (page apiPage, redirectedFrom string, err error) {
	params := url.Values{paramName: {value}, "prop": {"info"}, "intestactions": {"read"}, "converttitles": {"1"}}
	if followRedirect {
		params.Set("redirects", "1")
	}
	result, err := c.query(ctx, params)
	if err != nil {
		return apiPage{}, "", err
	}
	if len(result.Query.Pages) > 0 {
		page = result.Query.Pages[0]
	}
	if len(result.Query.Interwiki) > 0 {
		err = fmt.Errorf("%q is on another wiki; specify its URL on that wiki", result.Query.Interwiki[0].Title)
	} else {
		err = c.checkPage(page, paramName, value)
	}
	if len(result.Query.Redirects) > 0 {
		redirectedFrom = result.Query.Redirects[0].From
		if err != nil {
			// The cause is not wrapped: the requested page exists, so the error must not match ErrPageNotFound.
			err = fmt.Errorf("the redirect %q %w (%s)", redirectedFrom, ErrBrokenRedirect, err.Error())
		}
	}
	return page, redirectedFrom, err
}

// checkPage returns an error unless page exists and has a readable history. paramName and value are those of lookUpPage.
func (c *Client) checkPage(page apiPage, paramName, value string) error {
	switch {
	case page.Special:
		return fmt.Errorf("%q is a special page, which has no history", page.Title)
	case page.Invalid:
		return fmt.Errorf("%q is not a valid title: %s", page.Title, page.InvalidReason)
	case page.isReadDenied():
		return c.newPageDeniedError()
	case page.ID > 0 && !page.Missing:
		return nil
	case page.Title != "":
		return fmt.Errorf("%w: %s has no page %q", ErrPageNotFound, c.apiURL.Host, page.Title)
	case paramName == "revids":
		return fmt.Errorf("%w: %s has no revision %s", ErrPageNotFound, c.apiURL.Host, value)
	}
	return fmt.Errorf("%w: %s has no page %s", ErrPageNotFound, c.apiURL.Host, value)
}

// HasPage reports whether the wiki has a page with the ID pageID.
func (c *Client) HasPage(ctx context.Context, pageID int64) (bool, error) {
	return c.hasPageMatching(ctx, "pageids", strconv.FormatInt(pageID, 10))
}

// HasTitle reports whether the wiki has a page with the given title.
func (c *Client) HasTitle(ctx context.Context, title string) (bool, error) {
	return c.hasPageMatching(ctx, "titles", title)
}

func (c *Client) hasPageMatching(ctx context.Context, paramName, value string) (bool, error) {
	_, _, err := c.lookUpPage(ctx, paramName, value, false)
	if errors.Is(err, ErrPageNotFound) {
		return false, nil
	}
	return err == nil, err
}
