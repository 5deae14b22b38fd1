package forge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/go-git/go-git/v5"
	gitconfig "github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// requestTimeout limits a request that transfers no pack.
	requestTimeout = time.Minute
	// transferTimeout limits a push or a fetch. It is long enough for a host to index the largest pack that it accepts.
	transferTimeout = 30 * time.Minute
	// maxUnblockURLs limits how many push protection links an error message lists.
	maxUnblockURLs = 5
)

// Connection is a client of the git protocol for one remote repository. It is not safe for concurrent use.
//
// It uses go-git's transport layer instead of Remote.Push, which walks the remote's entire history and recomputes all deltas.
type Connection struct {
	// publicURL is used in error messages, which anonymous API callers can read. url may contain credentials.
	publicURL string
	url       string
	endpoint  *transport.Endpoint
	transport transport.Transport
	auth      transport.AuthMethod

	// session and advertisedRefs are set by GetHead and used by Push.
	session        transport.ReceivePackSession
	advertisedRefs *packp.AdvRefs
}

func newConnection(url, publicURL string, auth transport.AuthMethod) (*Connection, error) {
	endpoint, err := transport.NewEndpoint(url)
	if err != nil {
		return nil, err
	}
	gitTransport, err := client.NewClient(endpoint)
	if err != nil {
		return nil, err
	}
	return &Connection{publicURL: publicURL, url: url, endpoint: endpoint, transport: gitTransport, auth: auth}, nil
}

// Close ends the current session, if there is one.
func (c *Connection) Close() {
	if c.session != nil {
		_ = c.session.Close() // Push has already returned the result of the session.
		c.session = nil
	}
}

// NewUnrelatedRepositoryError returns ErrUnrelatedRepository, wrapped with the repository's public URL.
func (c *Connection) NewUnrelatedRepositoryError() error {
	return fmt.Errorf("%s %w", c.publicURL, ErrUnrelatedRepository)
}

// GetHead starts a session and returns the commit of the remote's main branch, or the zero hash if the repository is empty.
// It must be called before each Push.
func (c *Connection) GetHead(ctx context.Context) (_ plumbing.Hash, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	c.Close()
	if c.session, err = c.transport.NewReceivePackSession(c.endpoint, c.auth); err != nil {
		return plumbing.ZeroHash, c.classifyError(err)
	}
	if c.advertisedRefs, err = c.session.AdvertisedReferencesContext(ctx); err != nil {
		return plumbing.ZeroHash, c.classifyError(err)
	}
	head, hasMain := c.advertisedRefs.References[repo.Main.String()]
	if !hasMain && len(c.advertisedRefs.References) > 0 {
		return plumbing.ZeroHash, c.NewUnrelatedRepositoryError()
	}
	return head, nil
}

// Push sends pack and moves the remote's main branch from oldHead to newHead, which need not be a fast-forward.
// It returns repo.ErrMoved if the branch no longer points to oldHead.
func (c *Connection) Push(ctx context.Context, oldHead, newHead plumbing.Hash, pack io.Reader) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	request := packp.NewReferenceUpdateRequestFromCapabilities(c.advertisedRefs.Capabilities)
	request.Commands = []*packp.Command{{Name: repo.Main, Old: oldHead, New: newHead}}
	request.Packfile = io.NopCloser(pack)
	// A hook that rejects the push writes its reason to the sideband.
	var hostMessages bytes.Buffer
	if c.advertisedRefs.Capabilities.Supports(capability.Sideband64k) {
		request.Progress = &hostMessages
		_ = request.Capabilities.Set(capability.Sideband64k) // Set fails only for invalid arguments, and there are none.
	}

	report, err := c.session.ReceivePack(ctx, request)
	switch {
	case report == nil && err == nil:
		return retry.TransientError{Cause: fmt.Errorf("%s returned no status report for the push", c.publicURL)}
	case report == nil:
		return c.classifyError(err)
	case err == nil:
		return nil
	}
	if currentHead, headErr := c.GetHead(ctx); headErr == nil && currentHead != oldHead {
		return repo.ErrMoved
	}
	return c.wrapRejection(err, hostMessages.String())
}

var unblockURLPattern = regexp.MustCompile(`https?://\S+/unblock-secret/\w+`)

// wrapRejection adds to the error of a rejected push the reason from hostMessages, and the remedy if one is known.
func (c *Connection) wrapRejection(err error, hostMessages string) error {
	if !strings.Contains(hostMessages, "Push cannot contain secrets") {
		return fmt.Errorf("%s rejected the push: %w. %.500s", c.publicURL, err, strings.Join(strings.Fields(hostMessages), " "))
	}
	remedy := "turn push protection off for the repository and for the account that pushes"
	if links := unblockURLPattern.FindAllString(hostMessages, maxUnblockURLs); len(links) > 0 {
		remedy = "allow it at " + strings.Join(links, " and ") + ", or " + remedy
	}
	return fmt.Errorf("GitHub's push protection rejects the push to %s, "+
		"because the page's history contains a string that looks like a secret; %s", c.publicURL, remedy)
}

// Fetch creates a bare repository in directory, which must be empty, and fetches the remote's main branch into it.
// Unless fullHistory is set, it fetches only the last commit.
func (c *Connection) Fetch(ctx context.Context, directory string, fullHistory bool) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	destination, err := git.PlainInit(directory, true)
	if err != nil {
		return err
	}
	refSpec := gitconfig.RefSpec(repo.Main + ":" + repo.Main)
	options := &git.FetchOptions{Auth: c.auth, Tags: git.NoTags, RefSpecs: []gitconfig.RefSpec{refSpec}}
	if !fullHistory {
		options.Depth = 1
	}
	remote := git.NewRemote(destination.Storer, &gitconfig.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{c.url}})
	return c.classifyError(remote.FetchContext(ctx, options))
}

// classifyError converts an error of go-git to this package's errors or a retry.TransientError.
// It omits the URLs and HTML response bodies that go-git includes in its messages.
func (c *Connection) classifyError(err error) error {
	if unexpected, ok := errors.AsType[*plumbing.UnexpectedError](err); ok {
		err = unexpected.Err
	}
	httpErr, isHTTPError := errors.AsType[*githttp.Err](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return fmt.Errorf("%s: %w", c.publicURL, ErrNoRepository)
	case errors.Is(err, transport.ErrAuthenticationRequired), errors.Is(err, transport.ErrAuthorizationFailed):
		return fmt.Errorf("%s rejected the credentials; check that they are valid and have permission to push", c.publicURL)
	case isHTTPError && httpErr.StatusCode() == http.StatusTooManyRequests:
		return NewRateLimitError("the git host", getRetryDelay(httpErr.Response))
	case isHTTPError && httpErr.StatusCode() < http.StatusInternalServerError:
		return fmt.Errorf("%s returned HTTP %s", c.publicURL, httpErr.Response.Status)
	case isHTTPError:
		err = errors.New("HTTP " + httpErr.Response.Status)
	}
	return retry.TransientError{Cause: fmt.Errorf("the host of %s is unavailable: %w", c.publicURL, getRootCause(err))}
}

// getRootCause returns the innermost error of err, which names neither a URL nor a network address.
func getRootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New(dnsErr.Err)
	}
	return err
}
