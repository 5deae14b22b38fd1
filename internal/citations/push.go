package citations

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
)

const (
	pushTopic = "wikiflow.citations"
	// heartbeatInterval is the interval that Cocytus uses.
	heartbeatInterval = 599 * time.Second
)

// pushJSONOptions keep the encoding of queued events and request bodies stable, and replace invalid UTF-8 instead of failing.
var pushJSONOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))

// queuedPush is the data of an event of config.PushRule. It is a heartbeat if Delta is nil. Its JSON is stored data.
type queuedPush struct {
	Delta *cite.Delta    `json:"delta,omitzero"`
	Site  mediawiki.Site `json:"site,omitzero"`
}

func (p queuedPush) encodeEvent(id string) event.Event {
	data, _ := json.Marshal(p, pushJSONOptions) // Encoding strings and numbers cannot fail.
	return event.Event{ID: id, Topic: pushTopic, ReceivedAt: time.Now().UTC(), Data: data}
}

func decodeQueuedPush(e event.Event) (queuedPush, error) {
	var queued queuedPush
	err := json.Unmarshal(e.Data, &queued, pushJSONOptions)
	return queued, err
}

func newPushEvent(site mediawiki.Site, delta cite.Delta) event.Event {
	// Neither format includes the editor, and a later visibility change cannot erase a name from the journal.
	delta.Editor = ""
	return queuedPush{Delta: &delta, Site: site}.encodeEvent(delta.UUID)
}

// EnqueueHeartbeat appends a heartbeat to the push queue if one is due. Its delivery shows the receiver that the queue
// is being consumed.
func (t *Tracker) EnqueueHeartbeat(ctx context.Context) error {
	if push := t.Config.Citations.Push; push == nil || push.Format != config.CocytusFormat {
		return nil
	}
	if delay, err := t.Coordinator.ReserveToken(ctx, "citations heartbeat", heartbeatInterval); delay > 0 || err != nil {
		return err
	}
	defer t.OnPushQueued()
	return t.Journal.Enqueue(ctx, config.PushRule, queuedPush{}.encodeEvent(uuid.NewString()))
}

// cocytusPush is a request body in the format config.CocytusFormat.
type cocytusPush struct {
	Heartbeat string      `json:"heartbeat-type,omitempty"`
	DOI       string      `json:"doi,omitempty"`
	Source    string      `json:"source"`
	Type      string      `json:"type"`
	Action    cite.Action `json:"arg1,omitempty"`
	Page      string      `json:"arg2,omitempty"`
	Revision  int64       `json:"arg3,omitzero"`
}

// cocytusEscaper converts the result of url.QueryEscape to Cocytus's encoding, which escapes everything except letters,
// digits and "_.-/".
var cocytusEscaper = strings.NewReplacer("+", "%20", "%2F", "/", "~", "%7E")

func (p queuedPush) buildCocytusBody(source string) cocytusPush {
	body := cocytusPush{Source: cmp.Or(source, "Cocytus"), Type: "WikipediaCitation"}
	if p.Delta == nil {
		body.Heartbeat = "input"
		return body
	}
	body.DOI = cmp.Or(p.Delta.Written, p.Delta.ID)
	body.Action = p.Delta.Action
	body.Page = p.Site.ArticleURLPrefix + cocytusEscaper.Replace(url.QueryEscape(p.Delta.Title))
	body.Revision = p.Delta.Revision
	return body
}

// eventDataPush is a request body in the format config.EventDataFormat.
type eventDataPush struct {
	ID            string    `json:"id"`
	Source        string    `json:"source_id"`
	SourceToken   string    `json:"source_token"`
	Page          string    `json:"subj_id"`
	Relation      string    `json:"relation_type_id"`
	Work          string    `json:"obj_id"`
	Time          time.Time `json:"occurred_at"`
	Action        string    `json:"action"`
	MessageAction string    `json:"message_action"`
	Subject       struct {
		ID    string `json:"pid"`
		Title string `json:"title"`
		URL   string `json:"url"`
	} `json:"subj"`
}

// mediaWikiEscaper converts the result of url.QueryEscape to the encoding of a page's canonical URL.
var mediaWikiEscaper = strings.NewReplacer(
	"+", "_", "%3B", ";", "%40", "@", "%24", "$", "%21", "!", "%2A", "*", "%28", "(", "%29", ")", "%2C", ",", "%2F", "/", "%3A", ":",
)

func (p queuedPush) buildEventDataBody(source string) eventDataPush {
	delta := p.Delta
	title := mediaWikiEscaper.Replace(url.QueryEscape(delta.Title))
	body := eventDataPush{
		ID:            delta.UUID,
		Source:        cmp.Or(source, "wikipedia"),
		SourceToken:   cite.UUIDNamespace.String(),
		Page:          p.Site.ArticleURLPrefix + title,
		Relation:      "references",
		Work:          delta.Identifier.URL(),
		Time:          delta.Time,
		Action:        "add",
		MessageAction: "create",
	}
	if delta.Type == cite.DOI {
		body.Work = "https://doi.org/" + delta.ID // Crossref Event Data does not escape the DOI.
	}
	if delta.Action == cite.Remove {
		body.Action, body.MessageAction = "delete", "delete"
	}
	body.Subject.ID = body.Page
	body.Subject.Title = delta.Title
	body.Subject.URL = fmt.Sprintf("%s?title=%s&oldid=%d", p.Site.ScriptURL, title, delta.Revision)
	return body
}
