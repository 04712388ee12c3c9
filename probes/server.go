package probes

import (
	"context"
	"fmt"
	"net"
	"time"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

// settleSchemes is for a kind whose scheme means TLS once an s is added. Any
// sign that TLS is wanted switches it on. The settings are nil if it stays off.
func settleSchemes(c *setting.Check, address secret.URL, plain string, given *tlsSettings, named tlsSettings, asked bool) (secret.URL, *tlsSettings) {
	if address.Scheme() == "" {
		address = address.WithScheme(plain)
	}
	switch {
	case !asked && given == nil && named == tlsSettings{} && address.Scheme() != plain+"s":
		return address, nil
	case address.Scheme() == "unix":
		c.Errorf("tls", "TLS is not spoken over a Unix socket; remove it")
	case address.Scheme() == plain:
		address = address.WithScheme(plain + "s")
	}
	return address, mergeTLS(c, given, named)
}

// dialServer connects to the Unix socket if there is one, else to the address, with TLS if there are settings.
func (e *Env) dialServer(ctx context.Context, socket, address string, settings *tlsSettings) (net.Conn, error) {
	switch {
	case socket != "":
		return e.dial(ctx, "unix", socket)
	case settings != nil:
		return e.dialTLS(ctx, address, settings)
	}
	return e.dial(ctx, "tcp", address)
}

// anyServer passes with the first of the servers that does. Each gets a share of the time, so that a
// silent one cannot use up the others'. One that answered is reported before one that is down.
func anyServer[Server fmt.Stringer](ctx context.Context, env *Env, servers []Server, try func(context.Context, Server) error) error {
	var telling *Failure
	for i, server := range servers {
		share, cancel := shareOfTime(ctx, len(servers)-i)
		err := try(share, server)
		cancel()
		if err == nil {
			return nil
		}
		failure := env.explain(err)
		if len(servers) > 1 && !failure.Free {
			failure.about("%s", ownText(server.String()))
		}
		if telling == nil || (telling.Free && !failure.Free) {
			telling = failure
		}
	}
	return telling
}

func shareOfTime(ctx context.Context, shares int) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok && shares > 1 {
		return context.WithTimeout(ctx, time.Until(deadline)/time.Duration(shares))
	}
	return ctx, func() {}
}

// isHostAndPort checks an address that was put together from variables, and is about to be printed.
func isHostAndPort(address string) bool {
	parsed, err := secret.ParseURL(address)
	return err == nil && parsed.Reveal().Host == address
}
