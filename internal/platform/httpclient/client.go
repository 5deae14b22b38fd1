// Package httpclient sends the HTTP requests of jobs, purges and webhooks, and classifies their failures for retries.
// Start with [Client.Do] and [Response.Classify].
package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpproxy"
	"golang.org/x/net/http/httpproxy"

	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// maxBodyBytes is how much of a response body is read.
	maxBodyBytes = 64 << 10
	// maxIdleDuration is below the keep-alive timeouts of servers. fasthttp detects a closed connection only when a
	// request on it fails.
	maxIdleDuration = 500 * time.Millisecond
	dialTimeout     = 10 * time.Second
	// defaultTimeout applies if neither the context nor the request sets a limit.
	defaultTimeout = 10 * time.Minute
)

// Client follows no redirect, which would turn a POST into a GET, and never repeats a request. It is safe for
// concurrent use.
//
// It uses fasthttp, because CPU time limits how many jobs and purges a node can send. In BenchmarkClient, a request
// takes 18 µs with fasthttp and 34 µs with net/http.
type Client struct {
	http              *fasthttp.Client
	closesConnections bool
}

// NewClient returns a client that reuses its connections.
func NewClient() Client {
	return Client{http: &fasthttp.Client{
		Name:                      "wikiflow",
		MaxConnsPerHost:           math.MaxInt32,
		MaxIdleConnDuration:       maxIdleDuration,
		MaxIdemponentCallAttempts: 1,
		DisablePathNormalizing:    true,
		StreamResponseBody:        true,
		ReadBufferSize:            16 << 10,
		ConfigureClient:           configureDialer,
	}}
}

// NewFreshClient returns a client that opens a connection for each request. A server can close a reused connection just
// as a request is sent, which leaves it unknown whether the request was executed.
func NewFreshClient() Client {
	c := NewClient()
	c.closesConnections = true
	return c
}

// dialError is a failure to connect, so the request has not been sent.
type dialError struct{ error }

func configureDialer(host *fasthttp.HostClient) error {
	dial := func(address string, timeout time.Duration) (net.Conn, error) {
		return (&net.Dialer{Timeout: min(cmp.Or(timeout, dialTimeout), dialTimeout)}).Dial("tcp", address)
	}
	if proxies := httpproxy.FromEnvironment(); proxies.HTTPProxy+proxies.HTTPSProxy != "" {
		proxyDialer := &fasthttpproxy.Dialer{Timeout: dialTimeout, ConnectTimeout: dialTimeout, DialDualStack: true}
		dialProxy, err := proxyDialer.GetDialFuncForTLS(true, host.IsTLS)
		if err != nil {
			return err
		}
		dial = func(address string, _ time.Duration) (net.Conn, error) { return dialProxy(address) }
	}
	host.DialTimeout = func(address string, timeout time.Duration) (net.Conn, error) {
		connection, err := dial(fasthttp.AddMissingPort(address, host.IsTLS), timeout)
		if err != nil {
			return nil, dialError{err}
		}
		return connection, nil
	}
	return nil
}

// Request is an HTTP request. A Host header overrides the URL's host, and credentials in URL are sent with Basic
// authentication.
type Request struct {
	Method, URL string
	Header      http.Header
	Body        []byte
	// Timeout, if set, applies in addition to the context's deadline.
	Timeout time.Duration
}

// Do sends r. It obeys the deadline of ctx, but not its cancellation. It returns an error only if there is no response:
// a retry.TransientError, with IsOutage set if the request cannot have been sent.
func (c Client) Do(ctx context.Context, r Request) (Response, error) {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.SetRequestURI(r.URL)
	result := Response{Host: string(request.URI().Host())}
	request.Header.SetMethod(r.Method)
	request.Header.SetNoDefaultContentType(true)
	for name, values := range r.Header {
		request.Header.Set(name, values[0])
	}
	request.UseHostHeader = len(r.Header["Host"]) > 0
	if c.closesConnections {
		request.SetConnectionClose()
	}
	if len(r.Body) > 0 {
		request.SetBodyRaw(r.Body)
	}
	timeout := cmp.Or(r.Timeout, defaultTimeout)
	if deadline, ok := ctx.Deadline(); ok && (r.Timeout == 0 || time.Until(deadline) < timeout) {
		timeout = time.Until(deadline)
	}
	if err := c.http.DoTimeout(request, response, timeout); err != nil {
		return result, wrapRequestError(result.Host, err)
	}
	if body := response.BodyStream(); body != nil {
		result.Body, _ = io.ReadAll(io.LimitReader(body, maxBodyBytes)) // The status is valid even if the body is incomplete.
	}
	result.IsHTML = bytes.HasPrefix(response.Header.ContentType(), []byte("text/html"))
	result.Status = response.StatusCode()
	if !result.IsSuccess() {
		result.Header = http.Header{}
		for name, value := range response.Header.All() {
			result.Header.Add(string(name), string(value))
		}
	}
	return result, nil
}

func wrapRequestError(host string, err error) error {
	_, isDialError := errors.AsType[dialError](err)
	_, isCertificateError := errors.AsType[*tls.CertificateVerificationError](err)
	if errors.Is(err, fasthttp.ErrTimeout) {
		err = errors.New("no response within the timeout")
	} else if errors.Is(err, fasthttp.ErrConnectionClosed) {
		err = errors.New("the connection was closed without a response")
	}
	return retry.TransientError{Cause: fmt.Errorf("%s: %.300w", host, err), IsOutage: isDialError || isCertificateError}
}
