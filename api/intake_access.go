package api

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/wikiflow/wikiflow/internal/config"
)

// checkIntakeAccess returns an error if r may not post events. If secret is set, the path must contain it. Otherwise
// the sender must have a loopback or private address.
func checkIntakeAccess(r *http.Request, secret config.Secret) error {
	if r.Header.Get("Origin") != "" {
		// Otherwise any web page could make a browser on a private network post events.
		return errors.New("the intake does not accept events from browsers")
	}
	if secret != "" {
		if !slices.ContainsFunc(strings.Split(r.URL.Path, "/"), secret.Equals) {
			return errors.New("the URL path does not contain options.secret from wikiflow's configuration")
		}
		return nil
	}
	// A reverse proxy's own address is private, so check the forwarded addresses too. The headers do not have to be
	// trusted, because a forged value can only cause a rejection.
	addresses := listForwardedAddresses(r.Header)
	if _, isUnixSocket := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); !isUnixSocket {
		addresses = append(addresses, r.RemoteAddr)
	}
	for _, address := range addresses {
		if !isPrivateAddress(address) {
			return fmt.Errorf("%.64q is not a loopback or private address; "+
				"set options.secret in wikiflow's configuration, and put it in the intake's URL", address)
		}
	}
	return nil
}

// listForwardedAddresses returns the client and proxy addresses in the forwarding headers.
func listForwardedAddresses(header http.Header) (addresses []string) {
	for _, name := range []string{"X-Forwarded-For", "X-Real-Ip", "Cf-Connecting-Ip", "True-Client-Ip"} {
		for _, value := range header[name] {
			addresses = append(addresses, strings.Split(value, ",")...)
		}
	}
	for _, value := range header["Forwarded"] {
		for parameter := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == ';' }) {
			if name, address, _ := strings.Cut(parameter, "="); strings.EqualFold(strings.TrimSpace(name), "for") {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

// isPrivateAddress reports whether text is a loopback or private IP address, with or without a port. It is false for
// any other text, such as "unknown".
func isPrivateAddress(text string) bool {
	text = strings.Trim(text, "\" \t")
	if host, _, err := net.SplitHostPort(text); err == nil {
		text = host
	}
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	return err == nil && (address.IsLoopback() || address.IsPrivate())
}
