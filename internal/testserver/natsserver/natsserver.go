// Package natsserver embeds the real NATS server, for tests and the demo. The product never links it.
package natsserver

import (
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"waitgate/internal/testserver"
)

// Run starts a server on loopback, and waits until it accepts clients.
func Run(options *server.Options) (*server.Server, error) {
	options.Host, options.NoLog, options.NoSigs = "127.0.0.1", true, true
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	running, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	running.Start()
	if !running.ReadyForConnections(testserver.Patience) {
		running.Shutdown()
		return nil, errors.New("the NATS server did not start")
	}
	return running, nil
}

// Start runs a server from the text of a configuration file, until the test ends.
func Start(t testing.TB, configuration string) *server.Server {
	t.Helper()
	options, err := server.ProcessConfigFile(testserver.WriteFile(t, t.TempDir(), "nats.conf", "server_name: test\n"+configuration))
	testserver.Must(t, err)
	options.StoreDir = t.TempDir()
	running, err := Run(options)
	testserver.Must(t, err)
	t.Cleanup(func() {
		running.Shutdown()
		running.WaitForShutdown()
	})
	return running
}
