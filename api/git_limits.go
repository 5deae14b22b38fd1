package api

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	maxGitProcesses = 16
	// A client is an IPv4 address or an IPv6 /64 network. It can have maxActivePerClient requests running, and
	// maxAdmittedPerClient running or waiting.
	maxActivePerClient   = 4
	maxAdmittedPerClient = 32
	// gitWaitTimeout limits each wait for a semaphore.
	gitWaitTimeout = 20 * time.Second

	// maxGitBodyBytes applies after decompression. It is enough for a client to list the hashes of 200,000 commits.
	maxGitBodyBytes = 10 << 20
	// A body of smallGitBodyBytes or more requires one of maxLargeGitBodies slots. An ordinary clone or fetch sends
	// less.
	smallGitBodyBytes = 64 << 10
	maxLargeGitBodies = 8
)

var (
	errClientLimit = fmt.Errorf("your address has more than %d git requests in progress; try again when they have finished",
		maxActivePerClient)
	errGitBusy     = errors.New("too many clones are in progress; try again in a minute")
	errGitBodySize = fmt.Errorf("the request is larger than %d MiB", maxGitBodyBytes>>20)
)

// gitLimits limits the processes and the memory that git requests use, in total and for each client.
type gitLimits struct {
	processes, largeBodies *semaphore.Weighted

	mu      sync.Mutex
	clients map[netip.Prefix]*gitClient
}

type gitClient struct {
	active        *semaphore.Weighted
	admittedCount int
}

func newGitLimits() *gitLimits {
	return &gitLimits{
		processes:   semaphore.NewWeighted(maxGitProcesses),
		largeBodies: semaphore.NewWeighted(maxLargeGitBodies),
		clients:     map[netip.Prefix]*gitClient{},
	}
}

// acquireSlot acquires one unit of slots. It returns timeoutErr if that takes longer than gitWaitTimeout.
func acquireSlot(ctx context.Context, slots *semaphore.Weighted, timeoutErr error) (release func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, gitWaitTimeout)
	defer cancel()
	if slots.Acquire(ctx, 1) != nil {
		return nil, timeoutErr
	}
	return func() { slots.Release(1) }, nil
}

// acquireClientSlot waits until the client at address has fewer than maxActivePerClient running requests.
func (l *gitLimits) acquireClientSlot(ctx context.Context, address netip.Addr) (release func(), _ error) {
	address = address.Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64)) // The prefix length is always valid.
	client := l.addRequest(network)
	if client == nil {
		return nil, errClientLimit
	}
	releaseSlot, err := acquireSlot(ctx, client.active, errClientLimit)
	if err != nil {
		l.removeRequest(network)
		return nil, err
	}
	return func() {
		releaseSlot()
		l.removeRequest(network)
	}, nil
}

// addRequest counts a request of the client at network. It returns nil if the client already has maxAdmittedPerClient
// requests.
func (l *gitLimits) addRequest(network netip.Prefix) *gitClient {
	l.mu.Lock()
	defer l.mu.Unlock()
	client := l.clients[network]
	if client == nil {
		client = &gitClient{active: semaphore.NewWeighted(maxActivePerClient)}
		l.clients[network] = client
	}
	if client.admittedCount == maxAdmittedPerClient {
		return nil
	}
	client.admittedCount++
	return client
}

func (l *gitLimits) removeRequest(network netip.Prefix) {
	l.mu.Lock()
	defer l.mu.Unlock()
	client := l.clients[network]
	client.admittedCount--
	if client.admittedCount == 0 {
		delete(l.clients, network)
	}
}

// readBody reads the complete request body, because CGI requires its length and a slow sender must not occupy a
// process. It also decompresses the body, because git would do so without a size limit.
func (l *gitLimits) readBody(w http.ResponseWriter, r *http.Request) (_ []byte, release func(), err error) {
	if r.ContentLength == 0 {
		return nil, func() {}, nil
	}
	if r.ContentLength > maxGitBodyBytes {
		return nil, nil, errGitBodySize
	}
	extendReadDeadline(w)
	body := io.Reader(r.Body)
	if encoding := r.Header.Get("Content-Encoding"); encoding == "gzip" || encoding == "x-gzip" {
		if body, err = gzip.NewReader(io.LimitReader(body, maxGitBodyBytes)); err != nil {
			return nil, nil, err
		}
	}
	head, err := io.ReadAll(io.LimitReader(body, smallGitBodyBytes))
	if err != nil || len(head) < smallGitBodyBytes {
		return head, func() {}, err
	}

	if release, err = acquireSlot(r.Context(), l.largeBodies, errGitBusy); err != nil {
		return nil, nil, err
	}
	extendReadDeadline(w)
	data, err := io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(head), body), maxGitBodyBytes+1))
	if len(data) > maxGitBodyBytes {
		err = errGitBodySize
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return data, release, nil
}
