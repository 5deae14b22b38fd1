package service

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
)

const (
	// maxSyncAge is how long a sync counts as recent. During that time, an anonymous submission of the
	// unchanged page is ignored, and a command that reads the mirror does not suggest --sync.
	maxSyncAge = 10 * time.Minute
	// maxConcurrentLookups limits the page lookups that submissions can have pending at the wikis.
	maxConcurrentLookups = 256
	lookupTimeout        = 20 * time.Second
	// overloadRetryDelay is the delay that callers are given when the service is overloaded.
	overloadRetryDelay = time.Minute
	// ipv6SubscriberPrefixBits is the prefix length of the IPv6 network that one subscriber controls.
	ipv6SubscriberPrefixBits = 64
)

// Caller identifies the client of an API request.
type Caller struct {
	Address netip.Addr
	// IsOperator is set if the request has the operator's token.
	IsOperator bool
}

// RetryAfterError rejects a request that the caller may repeat after Delay.
type RetryAfterError struct {
	Reason string
	Delay  time.Duration
	// IsThrottled is set if the caller has exceeded its own rate limit, and unset if the service is overloaded.
	IsThrottled bool
}

func (e *RetryAfterError) Error() string { return e.Reason }

var errLookupOverloaded = &RetryAfterError{
	Reason: "the page cannot be looked up now because of the wiki's request limit",
	Delay:  overloadRetryDelay,
}

// PageError wraps the reason why a URL does not refer to a page that can be mirrored.
type PageError struct{ error }

func (e PageError) Unwrap() error { return e.error }

// Submit queues a sync of the page at rawURL and returns its mirror. For an anonymous caller it applies the
// rate limit and the queue limit, and queues nothing if the page's current version is queued or was recently synced.
func (s *Service) Submit(
	ctx context.Context, caller Caller, rawURL string, followRedirects bool,
) (_ catalog.Mirror, redirectedFrom string, _ error) {
	pageURL, err := mediawiki.ParsePageURL(rawURL)
	if err != nil {
		return catalog.Mirror{}, "", PageError{err}
	}
	if err := s.checkRateLimit(ctx, caller); err != nil {
		return catalog.Mirror{}, "", err
	}
	page, lookupErr := s.lookUpPage(caller, pageURL, followRedirects)
	if lookupErr != nil {
		if err := s.withholdMissingPage(ctx, pageURL, page, lookupErr); err != nil {
			return catalog.Mirror{}, "", err
		}
		return catalog.Mirror{}, "", lookupErr
	}
	if err := s.enqueuePage(ctx, caller, page); err != nil {
		return catalog.Mirror{}, "", err
	}
	m, err := s.catalog.GetMirror(ctx, page.PageKey)
	return m, page.RedirectedFrom, err
}

// withholdMissingPage makes a public mirror private if lookupErr shows that its page is deleted or private upstream.
// It also queues the full sync that verifies this and withdraws the mirror.
func (s *Service) withholdMissingPage(ctx context.Context, pageURL mediawiki.PageURL, page mediawiki.ResolvedPage, lookupErr error) error {
	m, found := s.Manager.FindMirrorOfMissingPage(ctx, pageURL, page.Page, lookupErr)
	if !found || !m.IsPublic() || m.API == "" {
		return nil
	}
	defer s.WakeQueue()
	pending := catalog.PendingVisibilityChange{PageKey: m.PageKey, Revision: catalog.WholePage, ReportedAt: time.Now()}
	return errors.Join(s.catalog.RecordVisibilityChanges(ctx, pending), s.catalog.QueueBackgroundSync(ctx, m.PageKey, true))
}

func (s *Service) enqueuePage(ctx context.Context, caller Caller, page mediawiki.ResolvedPage) error {
	submission := catalog.Submission{SyncTarget: page.SyncTarget, AnonymouslyReadable: !page.LoggedIn}
	if !caller.IsOperator {
		submission.Version = page.Version
		submission.MaxAge = maxSyncAge
		submission.QueueLimit = s.Config.Server.QueueLimit
	}
	isNew, err := s.catalog.Submit(ctx, submission)
	if errors.Is(err, catalog.ErrQueueFull) {
		s.Alerts.Raise(alert.QueueFull, fmt.Sprintf("the queue is full with %d pages, and submissions are rejected", submission.QueueLimit))
		return &RetryAfterError{Reason: "the service has too many queued pages", Delay: overloadRetryDelay}
	}
	if isNew {
		s.WakeQueue()
	}
	return err
}

// checkRateLimit takes a token from the submission limit of caller, which all processes share.
// It returns a RetryAfterError if none is left.
func (s *Service) checkRateLimit(ctx context.Context, caller Caller) error {
	if caller.IsOperator {
		return nil
	}
	ip := caller.Address.Unmap()
	network, _ := ip.Prefix(min(ip.BitLen(), ipv6SubscriberPrefixBits)) // The length is valid for both address families.
	// The key is a salted hash, so that the store contains no IP address.
	limiterKey := fmt.Sprintf("visitor %.12x", sha256.Sum256([]byte(s.Dir.DB.ID+network.String())))
	limit := s.Config.Server.SubmissionsPerMinute
	delay, err := s.Dir.Coordinator.ReserveBurstToken(ctx, limiterKey, time.Minute/time.Duration(limit), limit)
	if delay > 0 {
		reason := fmt.Sprintf("your IP address has made more than %d submissions a minute", limit)
		return &RetryAfterError{Reason: reason, Delay: delay, IsThrottled: true}
	}
	return err
}

// lookUpPage resolves pageURL on its wiki. Concurrent callers with the same arguments share one lookup,
// so it has its own context, which none of them can cancel.
func (s *Service) lookUpPage(caller Caller, pageURL mediawiki.PageURL, followRedirects bool) (mediawiki.ResolvedPage, error) {
	pool := s.anonymousPool
	if caller.IsOperator {
		pool = s.Wikis
	}
	page, err, _ := s.lookups.Do(fmt.Sprint(caller.IsOperator, followRedirects, pageURL), func() (any, error) {
		if !s.lookupSlots.TryAcquire(1) {
			return mediawiki.ResolvedPage{}, errLookupOverloaded
		}
		defer s.lookupSlots.Release(1)
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		page, err := pool.Resolve(ctx, pageURL, s.Config.Contact, followRedirects)
		switch {
		case err == nil:
			return page, nil
		case ctx.Err() != nil:
			return page, errLookupOverloaded
		default:
			return page, PageError{err}
		}
	})
	return page.(mediawiki.ResolvedPage), err
}
