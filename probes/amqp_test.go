//go:build unix

package probes_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

func init() {
	samples["amqp"] = sample{url: "amqp://app:CANARY@ADDRESS/shop", yaml: `{amqp: {url: "ADDRESS/shop", user: app, password: CANARY}}`}
}

func TestAMQP(t *testing.T) {
	t.Parallel()
	ca := testserver.NewCA(t)
	broker := testserver.StartRabbitMQ(t, ca, fmt.Sprintf(`{
		"users": [{"name": "app", "password": %q, "tags": ""}, {"name": "guest", "password": "guest", "tags": ""}],
		"vhosts": [{"name": "/"}, {"name": "shop/eu"}, {"name": "full"}, {"name": "limits"}],
		"permissions": [
			{"user": "guest", "vhost": "/", "configure": "", "write": "", "read": ""},
			{"user": "app", "vhost": "full", "configure": "", "write": "", "read": ""},
			{"user": "app", "vhost": "shop/eu", "configure": ".*", "write": ".*", "read": ".*"}],
		"parameters": [{"component": "vhost-limits", "vhost": "full", "name": "limits", "value": {"max-connections": 0}}],
		"queues": [{"name": "orders", "vhost": "shop/eu", "durable": true, "auto_delete": false, "arguments": {}}]}`, awkwardPassword))
	app := func(rest string) subject {
		return probe(t, "amqp://app:${PASSWORD}@%s%s", broker.Address, rest).with("PASSWORD=" + awkwardPassword)
	}
	queue := func(address, name string) string {
		return fmt.Sprintf(`{amqp: {url: "amqp://%s/shop%%2Feu", user: app, password: %q, queue: %s}}`, address, awkwardPassword, name)
	}

	for _, rest := range []string{"", "/", "/%2F", "?heartbeat=10"} {
		probe(t, "amqp://%s%s", broker.Address, rest).passes()
	}
	app("/shop%2Feu").passes()
	app("/shop%2Feu?auth_mechanism=amqplain").passes()
	probe(t, "%s", queue(broker.Address, "orders")).passes()
	for range 2 { // the first must not have made it
		probe(t, "%s", queue(broker.Address, "refunds")).fails(probes.Missing, "404 NOT_FOUND", "refunds")
	}
	testserver.Eventually(t, "the broker logs each end", func() bool {
		return strings.Count(broker.Log(), "accepting AMQP connection") == strings.Count(broker.Log(), "closing AMQP connection")
	})
	if strings.Contains(broker.Log(), "unexpectedly closed") {
		t.Error("the broker saw a connection end without a goodbye")
	}

	app("").fails(probes.Auth, "530 NOT_ALLOWED", "needs permissions")
	app("/limits").fails(probes.Auth, "needs permissions")
	app("/later").fails(probes.Missing, "not found", "%2F")
	app("/full").fails(probes.NotReady, "limit")
	probe(t, "amqp://app:%s@%s", canary, broker.Address).fails(probes.Auth, "403 ACCESS_REFUSED")

	client, secure := ca.Client("app"), strings.Replace(broker.TLSAddress, "127.0.0.1", "localhost", 1)
	files := "cacertfile=" + ca.CertFile + "&certfile=" + client.CertFile + "&keyfile=" + client.KeyFile
	probe(t, `{amqp: {url: "amqps://%s", tls: %s}}`, secure, ca.ClientSettings(client)).passes()
	probe(t, "amqps://%s/shop%%2Feu?auth_mechanism=external&%s", secure, files).passes()
	probe(t, "amqps://%s?%s", broker.TLSAddress, files).fails(probes.TLS, "127.0.0.1")
	probe(t, "amqps://%s?%s&server_name_indication=localhost", broker.TLSAddress, files).passes()
	probe(t, "amqps://%s?verify=verify_none", secure).fails(probes.TLS, "client certificate")
	probe(t, "amqps://%s", secure).fails(probes.TLS, "unknown authority")
	probe(t, "amqp://%s", secure).fails(probes.TLS, "wants TLS")

	survivesFaults(t, broker.Address, queue("ADDRESS", "orders"), 1)
}

func TestAMQPRefusesMalformedFrames(t *testing.T) {
	t.Parallel()
	for greeting, want := range map[string]string{
		"AMQP\x00\x01\x00\x00":             "another version of AMQP",
		"\x01\x00\x00\xff\xff\xff\xff":     "not AMQP 0-9-1",
		"\x01\x00\x00\x00\x00\x00\x00\xce": "not AMQP 0-9-1",
		"\x01\x00\x00\x00\x00\x00\x0a\x00\x0a\x00\x0a\x00\x09\xff\xff\xff\xff\xce": "not AMQP 0-9-1",
	} {
		probe(t, "amqp://%s", testserver.Serve(t, func(conn net.Conn) {
			_, _ = io.WriteString(conn, greeting)
			testserver.Silent(conn)
		})).fails(probes.Protocol, want)
	}
}

func TestAMQPQueueWhoseNodeIsDown(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"home node 'rabbit@b' of durable queue 'q' in vhost '/' is down or inaccessible", "queue 'q' in vhost '/' process is stopped by supervisor"} {
		probe(t, "{amqp: {url: '%s', queue: q}}", testserver.Serve(t, func(conn net.Conn) {
			for _, method := range []string{
				"\x00\x0a\x00\x0a\x00\x09\x00\x00\x00\x00\x00\x00\x00\x05PLAIN", "\x00\x0a\x00\x1e\x00\x00\x00\x00\x00\x00", // start, tune
				"\x00\x0a\x00\x29", "\x00\x14\x00\x0b", // the connection and the channel are open
				"\x00\x14\x00\x28\x01\x94" + string([]byte{byte(len(text))}) + text, "\x00\x0a\x00\x33", // 404, goodbye
			} {
				_, _ = conn.Write(append([]byte{1, 0, 0, 0, 0, 0, byte(len(method))}, method+"\xce"...))
			}
			testserver.Silent(conn)
		})).fails(probes.NotReady, "the queue exists")
	}
}

func TestAMQPSettings(t *testing.T) {
	t.Parallel()
	checkPrintedTargets(t, map[string]string{"amqp://mq": "amqp://mq:5672", "amqps://mq/a%2Fb": "amqps://mq:5671/a%2Fb"})
	probe(t, "amqps://mq?auth_mechanism=external").isRefused("client certificate")
	probe(t, "amqp://mq/%s", strings.Repeat("v", 256)).isRefused("at most 255 bytes")
}
