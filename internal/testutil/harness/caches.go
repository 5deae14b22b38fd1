package harness

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const nginxConfigTemplate = `load_module /usr/lib/nginx/modules/ngx_http_cache_purge_module.so;
daemon off; master_process off; pid %[1]s/pid; events {}
http {
  access_log off; client_body_temp_path %[1]s; proxy_temp_path %[1]s;
  fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
	proxy_cache_path %[1]s/cache keys_zone=pages:1m;
	server {
		listen %s;
		location / {
			proxy_pass %s; proxy_cache pages; proxy_cache_key $request_uri; proxy_cache_valid 200 1h;
			proxy_ignore_headers Cache-Control Expires Vary;
			error_page 418 = @purge;
			if ($request_method = PURGE) { return 418; }
		}
		location @purge { proxy_cache_purge pages $request_uri; }
	}
}`

// StartNginx starts an nginx cache in front of originURL and returns the cache's URL. Responses stay cached until they
// are purged.
func StartNginx(tb testing.TB, originURL string) string {
	tb.Helper()
	nginx := RequireProgram(tb, "nginx", "install the Debian packages nginx-light and libnginx-mod-http-cache-purge")
	address := FindFreeAddress(tb)
	configPath := WriteTempFile(tb, "nginx.conf", fmt.Sprintf(nginxConfigTemplate, tb.TempDir(), address, originURL))
	startServer(tb, exec.CommandContext(tb.Context(), nginx, "-e", "stderr", "-c", configPath), address, syscall.SIGKILL)
	return "http://" + address
}

const varnishConfigTemplate = `vcl 4.1;
backend origin { .host = %q; }
sub vcl_recv { if (req.method == "PURGE") { return (purge); } }
sub vcl_backend_response { set beresp.ttl = 1h; return (deliver); }`

// StartVarnish starts a Varnish cache in front of originURL and returns the cache's URL. Responses stay cached until
// they are purged.
func StartVarnish(tb testing.TB, originURL string) string {
	tb.Helper()
	varnishd := RequireProgram(tb, "varnishd", "install the Debian package varnish")
	address := FindFreeAddress(tb)
	configPath := WriteTempFile(tb, "default.vcl", fmt.Sprintf(varnishConfigTemplate, strings.TrimPrefix(originURL, "http://")))
	server := exec.CommandContext(tb.Context(), varnishd,
		"-F", "-j", "none", "-T", "none", "-s", "malloc,16m", "-n", tb.TempDir(), "-a", address, "-f", configPath)
	startServer(tb, server, address, syscall.SIGKILL)
	return "http://" + address
}

// FetchBody sends a GET request to pageURL and returns the response body.
func FetchBody(tb testing.TB, pageURL string) string {
	tb.Helper()
	response, err := http.Get(pageURL) //nolint:noctx // The server stops when the test ends.
	require.NoError(tb, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(tb, err)
	return string(body)
}
