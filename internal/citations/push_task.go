package citations

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"time"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/events/webhook"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// wikiAccessTTL is how long the pusher caches a wiki's response to an anonymous request.
	wikiAccessTTL     = time.Second
	wikiAccessTimeout = 5 * time.Second
)

// pusher sends the queued deltas to the receiver sequentially.
type pusher struct {
	*Tracker
	settings        *config.Push
	receiver        webhook.Endpoint
	accessQueriedAt map[wiki.ID]time.Time
}

// NewPushTask returns the task of config.PushRule. After a crash it may send a delta again, with the same UUID.
func (t *Tracker) NewPushTask() rule.Task {
	settings := t.Config.Citations.Push
	p := pusher{Tracker: t, settings: settings, receiver: webhook.NewEndpoint(settings.BuildRule()), accessQueriedAt: map[wiki.ID]time.Time{}}
	if settings.Format == config.EventDataFormat {
		p.receiver.ExtraSuccessStatus = http.StatusConflict // The receiver already has a delta with this UUID.
	}
	task := rule.NewSingleEventTask(p.push)
	task.OrderKey = getCitationKey
	return task
}

// getCitationKey returns the order key of a queued push. It keeps the removal of a citation after its addition, without
// letting a private wiki or a dead-lettered delta block other citations.
func getCitationKey(e event.Event) string {
	queued, err := decodeQueuedPush(e)
	if err != nil || queued.Delta == nil {
		return ""
	}
	return fmt.Sprint(queued.Delta.PageKey, " ", queued.Delta.Identifier)
}

func (p pusher) push(ctx context.Context, e event.Event) error {
	queued, err := decodeQueuedPush(e)
	if err != nil {
		return retry.PermanentError{Cause: err}
	}
	delta := queued.Delta
	if delta != nil {
		if permitted, err := p.checkVisibility(ctx, e, *delta); !permitted {
			return err
		}
	}
	switch {
	case p.settings.Format == config.CocytusFormat && (delta == nil || delta.Type == cite.DOI):
		e.Data, err = json.Marshal(queued.buildCocytusBody(p.settings.Source), pushJSONOptions)
	case p.settings.Format == config.EventDataFormat && delta != nil:
		e.Data, err = json.Marshal(queued.buildEventDataBody(p.settings.Source), pushJSONOptions)
	default:
		return nil // The event was queued for the other format, and the configured one cannot represent it.
	}
	if err != nil {
		return err
	}
	if err := p.receiver.Post(ctx, e); err != nil {
		return err
	}
	if delta == nil {
		return nil
	}
	return wrapAsOutage(p.Catalog.RecordPush(ctx, *delta))
}

// checkVisibility reports whether delta may be sent now. If not, err is the result of the event e, and a nil err drops
// it.
func (p pusher) checkVisibility(ctx context.Context, e event.Event, delta cite.Delta) (permitted bool, err error) {
	p.refreshWikiAccess(ctx, delta.Wiki)
	visibility, err := p.Catalog.GetDeltaVisibility(ctx, delta, p.settings.Private)
	switch {
	case err != nil:
		return false, wrapAsOutage(err)
	case visibility == catalog.DeltaPublic:
		return true, nil
	case visibility == catalog.DeltaPrivate:
		return false, rule.DeferInOrder(e, "the page is not public")
	case delta.Action == cite.Add:
		return false, nil
	}
	// The delta is the removal of a hidden identifier. It reveals nothing to a receiver that has the addition, and that
	// receiver needs it to delete the identifier.
	permitted, err = p.Catalog.WasAdditionPushed(ctx, delta)
	return permitted, wrapAsOutage(err)
}

// refreshWikiAccess checks whether the wiki is still public, because no event reports that change and a push cannot be
// undone. It skips Wikimedia's wikis, which stay public and have a low rate limit.
func (p pusher) refreshWikiAccess(ctx context.Context, id wiki.ID) {
	if p.settings.Private || wiki.IsWikimedia(id.Hostname()) || time.Since(p.accessQueriedAt[id]) < wikiAccessTTL {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, wikiAccessTimeout)
	defer cancel()
	// If the request fails, the stored access state applies.
	_ = p.withSite(ctx, id, func(s site) error { return p.queryWikiAccess(ctx, s) })
	p.accessQueriedAt[id] = time.Now()
}

// wrapAsOutage classifies an error of the store as an outage, so that it does not count as an attempt of the event.
func wrapAsOutage(storeErr error) error {
	if storeErr == nil {
		return nil
	}
	return retry.TransientError{Cause: storeErr, IsOutage: true}
}
