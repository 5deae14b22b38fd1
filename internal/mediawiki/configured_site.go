package mediawiki

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Site holds the ID and the URLs of a wiki.
type Site struct {
	ID wiki.ID `json:"id"`
	// ArticleURLPrefix is the part of a page's URL that precedes the title.
	ArticleURLPrefix string `json:"articles"`
	// ScriptURL is the URL of index.php.
	ScriptURL string `json:"script"`
}

// GetConfiguredSite returns the client and the URLs of the wiki at wikiURL, which must be a Wikimedia wiki or come from the configuration.
// For a Wikimedia wiki it makes no request.
func (p *Pool) GetConfiguredSite(ctx context.Context, wikiURL, contact string) (*Client, Site, error) {
	parsed, err := wiki.ParseURL(wikiURL)
	if err != nil {
		return nil, Site{}, err
	}
	if hostname := parsed.Hostname(); wiki.IsWikimedia(hostname) {
		origin := "https://" + hostname
		client, err := p.GetClient(origin+"/w/api.php", contact)
		return client, Site{ID: wiki.ID(hostname + "/wiki"), ArticleURLPrefix: origin + "/wiki/", ScriptURL: origin + "/w/index.php"}, err
	}
	apiURL, err := p.discoverConfiguredAPI(ctx, parsed, contact)
	if err != nil {
		return nil, Site{}, err
	}
	client, err := p.GetClient(apiURL, contact)
	if err != nil {
		return nil, Site{}, err
	}
	info, err := client.getSiteInfo(ctx)
	if err != nil {
		return nil, Site{}, err
	}
	origin := client.apiURL.Scheme + "://" + info.id.Host()
	return client, Site{ID: info.id, ArticleURLPrefix: origin + info.getArticlePath(), ScriptURL: origin + info.getScriptPath()}, nil
}
