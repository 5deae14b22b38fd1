package httpclient_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"github.com/wikiflow/wikiflow/internal/platform/httpclient"
)

// BenchmarkClient compares Client with net/http on concurrent requests of the size of a job. The times include the server.
func BenchmarkClient(b *testing.B) {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	defer listener.Close()
	go func() {
		_ = fasthttp.Serve(listener, func(ctx *fasthttp.RequestCtx) { ctx.SetBodyString(`{"status":true}`) })
	}()
	url := "http://" + listener.Addr().String()
	body := bytes.Repeat([]byte("x"), 700)
	run := func(name string, send func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetParallelism(15)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					assert.NoError(b, send())
				}
			})
		})
	}

	client := httpclient.NewClient()
	run("fasthttp", func() error {
		_, err := client.Do(b.Context(), httpclient.Request{Method: http.MethodPost, URL: url, Body: body})
		return err
	})
	standardClient := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
	run("net-http", func() error {
		request, err := http.NewRequestWithContext(b.Context(), http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		response, err := standardClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
		return err
	})
}
