package temporalserver

import (
	"net"

	uiserver "github.com/temporalio/ui-server/v2/server"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/server_options"

	"github.com/wikiflow/wikiflow/internal/platform/temporalserver/embedded"
)

// StartUI serves Temporal's web UI on the given loopback port until the server stops, and returns its URL.
func (s *Server) StartUI(port int) (string, error) {
	// Check the port first, because the UI server terminates the process if the port is in use.
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopbackIP), Port: port})
	if err != nil {
		return "", err
	}
	if err := listener.Close(); err != nil {
		return "", err
	}
	s.ui = uiserver.NewServer(server_options.WithConfigProvider(&uiconfig.Config{
		Host: loopbackIP, Port: port, TemporalGRPCAddress: s.address, DefaultNamespace: embedded.Namespace,
		EnableUI: true, HideLogs: true, DisableNewsFetch: true, CORS: uiconfig.CORS{CookieInsecure: true},
		BatchActionsDisabled: true, // Batch actions require the worker service.
	}))
	go func() { _ = s.ui.Start() }() // Start returns an error only if the configuration above is invalid.
	return "http://" + listener.Addr().String(), nil
}
