package mediawiki

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// minMinorVersion is the minor version of the first MediaWiki 1.x that supports formatversion 2.
const minMinorVersion = 25

// siteInfo is the part of a wiki's configuration that the client uses.
type siteInfo struct {
	id      wiki.ID
	license string
	// pathPrefixes holds the paths under which the wiki serves pages, each with a trailing slash.
	// The script path comes first, then the paths of language variants, and the article path last.
	pathPrefixes []string
}

// getScriptPath returns the path of index.php.
func (s *siteInfo) getScriptPath() string { return strings.TrimSuffix(s.pathPrefixes[0], "/") }

// getArticlePath returns the path that precedes a title in a page's URL.
func (s *siteInfo) getArticlePath() string { return s.pathPrefixes[len(s.pathPrefixes)-1] }

// apiSiteGeneral is the result of siprop=general.
type apiSiteGeneral struct {
	Base        string `json:"base"`
	Generator   string `json:"generator"`
	Script      string `json:"script"`
	ArticlePath string `json:"articlepath"`
	// VariantArticlePath is false, not null, on a wiki that has none.
	VariantArticlePath optionalString `json:"variantarticlepath"`
	Variants           []struct {
		Code string `json:"code"`
	} `json:"variants"`
}

// getSiteInfo queries meta=siteinfo, and caches the first successful result.
func (c *Client) getSiteInfo(ctx context.Context) (*siteInfo, error) {
	c.siteInfoMu.Lock()
	defer c.siteInfoMu.Unlock()
	if c.cachedSiteInfo != nil {
		return c.cachedSiteInfo, nil
	}
	result, err := c.query(ctx, url.Values{"meta": {"siteinfo"}, "siprop": {"general|rightsinfo"}})
	if errors.Is(err, errNoResult) || err == nil && result.Query.General == nil {
		return nil, fmt.Errorf("%w at %s", errNoAPI, c.apiURL)
	}
	if err != nil {
		return nil, err
	}
	general := result.Query.General
	var major, minor int
	if _, err := fmt.Sscanf(general.Generator, "MediaWiki %d.%d", &major, &minor); err == nil && major == 1 && minor < minMinorVersion {
		return nil, fmt.Errorf("%s runs MediaWiki 1.%d, and mirror needs 1.%d or later: "+
			"save the page from Special:Export, and use wikiflow import", c.apiURL.Host, minor, minMinorVersion)
	}
	id, err := wiki.DeriveID(general.Base)
	if err != nil {
		return nil, fmt.Errorf("%s reports the invalid main page URL %q: %w", c.apiURL.Host, general.Base, err)
	}
	c.cachedSiteInfo = &siteInfo{id: id, license: result.Query.RightsInfo.URL, pathPrefixes: general.listPathPrefixes()}
	return c.cachedSiteInfo, nil
}

// listPathPrefixes returns the value of siteInfo.pathPrefixes. In MediaWiki's path templates, $1 is the title and $2 the variant.
func (g *apiSiteGeneral) listPathPrefixes() []string {
	templates := []string{g.Script + "/$1"}
	for _, variant := range g.Variants {
		templates = append(templates, strings.Replace(string(g.VariantArticlePath), "$2", variant.Code, 1))
	}
	templates = append(templates, g.ArticlePath)

	var prefixes []string
	for _, template := range templates {
		if prefix, ok := strings.CutSuffix(template, "/$1"); ok {
			prefixes = append(prefixes, unescape(prefix)+"/")
		}
	}
	return prefixes
}
