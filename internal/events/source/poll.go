package source

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/access"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// pollTopic is the topic of polled events. It is that of Wikimedia's stream, whose schema they have.
	pollTopic = "mediawiki.recentchange"
	// pollOverlap is how far each poll reaches back, because a change can appear in a list later than changes that were
	// made after it.
	pollOverlap = 30 * time.Second
)

// pollPosition has the position in each of the wiki's change lists. It is stored as JSON.
type pollPosition map[mediawiki.ChangeList]*listPosition

type listPosition struct {
	// Since is the time from which the next poll lists the entries.
	Since time.Time `json:"since"`
	// Seen maps the ID of each delivered entry that is not older than Since to its time.
	Seen map[int64]time.Time `json:"seen"`
}

// poller converts a wiki's recent changes and log entries to events.
type poller struct {
	name, contact string
	settings      config.Wiki
	wikis         *mediawiki.Pool
	router        rule.Router
	wikiAccess    *access.Registry
	// anonymousWikis has the same wikis as wikis, without credentials.
	anonymousWikis *mediawiki.Pool
	// wikiID is empty until the wiki has responded once.
	wikiID wiki.ID
	// isRejected is set while the wiki rejects the poller's requests.
	isRejected bool
}

// NewPollSource returns a source that polls the recent changes and the logs of the wiki at settings.URL.
func NewPollSource(settings config.Wiki, contact string, wikis *mediawiki.Pool, wikiAccess *access.Registry, router rule.Router) Source {
	p := &poller{
		name: "poll " + settings.URL, contact: contact, settings: settings, router: router,
		wikis: wikis, anonymousWikis: wikis.WithoutCredentials(), wikiAccess: wikiAccess,
	}
	return Source{Name: p.name, HeartbeatTimeout: heartbeatTimeout + settings.PollInterval.Duration, read: p.read}
}

func (p *poller) read(ctx context.Context, storedPosition string) error {
	err := p.pollChanges(ctx, storedPosition)
	if errors.Is(err, mediawiki.ErrPrivate) && !p.isRejected {
		if err := p.recordRejection(ctx); err != nil {
			return err
		}
		p.isRejected = true
	}
	return err
}

// recordRejection makes the wiki's mirrors and citations private, because no event reports that a wiki has become
// private.
func (p *poller) recordRejection(ctx context.Context) error {
	if p.wikiID != "" {
		return p.wikiAccess.SetWikiPrivate(ctx, p.wikiID, true)
	}
	// A private wiki does not reveal its ID, so recheck all wikis and mirrors of its host.
	wikiURL, _ := wiki.ParseURL(p.settings.URL) // The configuration has validated the URL.
	return p.wikiAccess.RecheckHost(ctx, wikiURL.Host)
}

// recordAccess records after a successful poll whether the wiki is public. A poll with credentials does not prove that,
// so it is followed by an anonymous request.
func (p *poller) recordAccess(ctx context.Context, client *mediawiki.Client) error {
	p.isRejected = false
	if !client.HasLogin() {
		return p.wikiAccess.SetWikiPrivate(ctx, p.wikiID, false)
	}
	anonymousClient, err := p.anonymousWikis.GetClient(client.APIURL(), p.contact)
	if err != nil {
		return err
	}
	isPrivate, err := anonymousClient.IsWikiPrivate(ctx)
	if mediawiki.IsUnavailable(err) || db.IsUnavailable(err) || ctx.Err() != nil {
		return err
	}
	// Any other error, such as a firewall's 403, also means that anonymous clients cannot read the wiki.
	return p.wikiAccess.SetWikiPrivate(ctx, p.wikiID, isPrivate || err != nil)
}

// pollChanges polls the wiki from storedPosition until an error occurs or ctx ends.
func (p *poller) pollChanges(ctx context.Context, storedPosition string) error {
	client, site, err := p.wikis.GetConfiguredSite(ctx, p.settings.URL, p.contact)
	if err != nil {
		return err
	}
	p.wikiID = site.ID
	position := pollPosition{}
	_ = json.Unmarshal([]byte(storedPosition), &position, jsonOptions) // storedPosition is empty on the first run.
	for {
		for _, list := range []mediawiki.ChangeList{mediawiki.RecentChanges, mediawiki.LogEvents} {
			if position[list] == nil {
				position[list] = &listPosition{Seen: map[int64]time.Time{}}
			}
			err := client.ListChanges(ctx, list, position[list].Since, func(changes []mediawiki.Change, upTo time.Time) error {
				events := position[list].advance(site.ID, changes, upTo)
				encoded, _ := json.Marshal(position, jsonOptions) // Numbers and times always encode.
				report := journal.SourceReport{Name: p.name, Position: string(encoded), Received: int64(len(events))}
				return p.router.Deliver(ctx, report, events)
			})
			if err != nil {
				return err
			}
		}
		if err := p.recordAccess(ctx, client); err != nil {
			return err
		}
		if err := clock.Sleep(ctx, p.settings.PollInterval.Duration); err != nil {
			return err
		}
	}
}

// advance moves the position past changes, a part of the list that is complete up to the time upTo. It returns an event
// for each change that has not been delivered before.
func (p *listPosition) advance(wikiID wiki.ID, changes []mediawiki.Change, upTo time.Time) (events []event.Event) {
	for _, change := range changes {
		if _, seen := p.Seen[change.ID()]; !seen {
			p.Seen[change.ID()] = change.Time
			events = append(events, newRecentChangeEvent(wikiID, change))
		}
	}
	if p.Since.IsZero() {
		p.Since = upTo
	} else if since := upTo.Add(-pollOverlap); since.After(p.Since) {
		p.Since = since
	}
	maps.DeleteFunc(p.Seen, func(_ int64, changeTime time.Time) bool { return changeTime.Before(p.Since) })
	return events
}

// polledChange is an event of the schema mediawiki/recentchange, extended by the page ID.
type polledChange struct {
	Schema string `json:"$schema"`
	Meta   struct {
		URI    string    `json:"uri"`
		ID     string    `json:"id"`
		Time   time.Time `json:"dt"`
		Domain string    `json:"domain"`
		Stream string    `json:"stream"`
	} `json:"meta"`
	Type      string `json:"type"`
	Namespace int    `json:"namespace"`
	Title     string `json:"title"`
	PageID    int64  `json:"page_id,omitzero"`
	Timestamp int64  `json:"timestamp"`
	User      string `json:"user,omitempty"`
	Comment   string `json:"comment,omitempty"`
	Bot       bool   `json:"bot"`
	Minor     bool   `json:"minor"`
	Revision  struct {
		Old int64 `json:"old,omitzero"`
		New int64 `json:"new"`
	} `json:"revision,omitzero"`
	LogID     int64          `json:"log_id,omitzero"`
	LogType   string         `json:"log_type,omitempty"`
	LogAction string         `json:"log_action,omitempty"`
	LogParams jsontext.Value `json:"log_params,omitzero"`
}

func newRecentChangeEvent(wikiID wiki.ID, c mediawiki.Change) event.Event {
	payload := polledChange{
		Schema: "/mediawiki/recentchange/1.0.0", Type: c.Type, Namespace: c.Namespace, Title: c.Title, PageID: c.PageID,
		Timestamp: c.Time.Unix(), User: c.User, Comment: c.Comment, Bot: c.Bot, Minor: c.Minor,
	}
	payload.Revision.Old = c.OldRevision
	payload.Revision.New = c.Revision
	payload.Meta.ID = fmt.Sprintf("%s/rc/%d", wikiID, c.ID())
	payload.Meta.URI = wikiID.TitleURL(c.Title)
	payload.Meta.Domain = wikiID.Hostname()
	payload.Meta.Time = c.Time
	payload.Meta.Stream = pollTopic
	if c.LogID != 0 {
		payload.Meta.ID = fmt.Sprintf("%s/log/%d", wikiID, c.ID())
		payload.Type = "log"
		payload.PageID = c.LogPageID
		payload.LogID = c.LogID
		payload.LogType = c.Type
		payload.LogAction = c.Action
		payload.LogParams = c.Params
	}
	data, _ := json.Marshal(payload, jsonOptions) // LogParams was decoded from JSON, so it is valid.
	return event.Event{ID: payload.Meta.ID, Topic: pollTopic, ReceivedAt: time.Now().UTC(), Data: data}
}
