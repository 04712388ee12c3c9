package probes

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

func init() {
	register(Kind{Name: "amqp", Schemes: []string{"amqp", "amqps"}, Cleartext: []string{"", "amqp"}, New: func() Probe { return new(amqpProbe) }})
}

// amqpProbe passes when it logs in to the virtual host of an AMQP 0-9-1 broker, such as RabbitMQ.
type amqpProbe struct {
	// `amqp://USER:PASSWORD@HOST:PORT/VHOST`, or `amqps://` for TLS. Default port 5672, or 5671; default virtual host `/`.
	URL secret.URL `yaml:"url" is:"required,target"`
	// The user. Default: the URL's, else `guest`.
	User string `yaml:"user"`
	// The password. Default: the URL's, else `guest` for the user `guest`.
	Password secret.Value `yaml:"password"`
	// A queue that must exist. It is never created.
	Queue string `yaml:"queue"`
	// TLS settings. Giving any switches TLS on.
	TLS *tlsSettings `yaml:"tls"`

	virtualHost, mechanism string
}

func (p *amqpProbe) Check(c *setting.Check) {
	const longestName = 255
	parameters := parametersOf(c, p.URL)
	defer parameters.finish()
	verification := parameters.choice("verify", "", "verify_peer", "verify_none")
	p.URL, p.TLS = settleSchemes(c, p.URL, "amqp", p.TLS, tlsSettings{
		CA: parameters.take("cacertfile"), Cert: parameters.take("certfile"), Key: parameters.take("keyfile"),
		ServerName: parameters.take("server_name_indication"), Insecure: verification == "verify_none",
	}, verification != "")
	parameters.take("fail_if_no_peer_cert") // it binds only a server
	p.mechanism = cmp.Or(parameters.choice("auth_mechanism", "", "PLAIN", "AMQPLAIN", "EXTERNAL"), "PLAIN")
	if p.mechanism == "EXTERNAL" && (p.TLS == nil || p.TLS.Cert == "") {
		c.Errorf("url", "auth_mechanism=external logs in by a client certificate; set tls.cert and tls.key")
	}
	if !checkURL(c, "url", p.URL, "amqp", "amqps") {
		return
	}
	port := 5672
	if p.TLS != nil {
		port = 5671
	}
	p.URL = p.URL.WithHost(p.URL.Address(port))
	p.virtualHost = cmp.Or(strings.TrimPrefix(p.URL.Reveal().Path, "/"), "/")
	if len(p.virtualHost) > longestName || len(p.Queue) > longestName {
		c.Errorf("", "the name of a virtual host or a queue has at most %d bytes", longestName)
	}
}

func (p *amqpProbe) Describe() Description { return Description{Target: p.URL.String()} }

func (p *amqpProbe) Attempt(ctx context.Context, env *Env) (Result, error) {
	user, password, err := env.login(p.URL, p.User, p.Password)
	if err != nil {
		return Result{}, err
	}
	if user = cmp.Or(user, "guest"); user == "guest" {
		password = cmp.Or(password, "guest")
	}
	conn, err := env.dialServer(ctx, "", p.URL.Reveal().Host, p.TLS)
	if err != nil {
		return Result{}, err
	}
	defer conn.Close()
	broker := amqpBroker{conn}
	if err := p.logIn(broker, user, password); err != nil {
		return Result{}, err
	}
	if _, err := broker.call(amqpOpen, amqpFields{}.shortText(p.virtualHost).shortText("").octet(0), amqpOpenOK); err != nil {
		return Result{}, err
	}
	defer broker.sayGoodbye()
	if p.Queue == "" {
		return Result{}, nil
	}
	return Result{}, p.checkQueue(broker)
}

func (p *amqpProbe) logIn(broker amqpBroker, user, password string) error {
	offered, err := broker.greet()
	if err != nil {
		return err
	}
	if !slices.Contains(offered, p.mechanism) {
		return failf(Auth, "the broker does not offer the %s login, only %s", ownText(p.mechanism), offered).
			withHint("set auth_mechanism in the URL to plain, amqplain or external")
	}
	var response amqpFields
	switch p.mechanism {
	case "PLAIN":
		response = amqpFields("\x00" + user + "\x00" + password)
	case "AMQPLAIN":
		response = response.textEntry("LOGIN", user).textEntry("PASSWORD", password)
	}
	// Without this capability, RabbitMQ answers a wrong password by hanging up.
	capabilities := amqpFields{}.shortText("authentication_failure_close").octet('t').octet(1)
	properties := amqpFields{}.textEntry("product", "waitgate").shortText("capabilities").octet('F').long(capabilities)
	limits, err := broker.call(amqpStartOK, amqpFields{}.long(properties).shortText(p.mechanism).long(response).shortText("en_US"), amqpTune)
	if err != nil {
		return err
	}
	const channelsAndFrameSize, noHeartbeat = 6, 0
	if len(limits) < channelsAndFrameSize {
		return errNotAMQP
	}
	return broker.send(amqpTuneOK, amqpFields(limits[:channelsAndFrameSize]).short(noHeartbeat))
}

func (p *amqpProbe) checkQueue(broker amqpBroker) error {
	const passive, noArguments = 1, ""
	if _, err := broker.call(amqpChannelOpen, amqpFields{}.shortText(""), amqpChannelOpenOK); err != nil {
		return err
	}
	_, err := broker.call(amqpDeclare, amqpFields{}.short(0).shortText(p.Queue).octet(passive).long(amqpFields(noArguments)), amqpDeclareOK)
	return err
}

// amqpQueueIsDown is how RabbitMQ tells a queue that it cannot reach from one that does not exist; the code is the same.
var amqpQueueIsDown = []string{"is down or inaccessible", "stopped by supervisor", "failed to restart", "due to timeout"}

// amqpFailure words the code and text with which a broker closed the connection or the channel.
func amqpFailure(code uint16, text string) *Failure {
	const connectionForced, accessRefused, notFound, resourceLocked, resourceError, notAllowed, internalError = 320, 403, 404, 405, 506, 530, 541
	failure := failf(Status, "%d %s", code, text)
	switch {
	case code == accessRefused && strings.Contains(text, "queue"):
		return failure.because(Auth).withHint("the user needs a permission on the queue")
	case code == accessRefused:
		return failure.because(Auth).withHint("check the user and the password; RabbitMQ admits guest only from its own machine")
	case code == notAllowed && strings.Contains(text, "not found"):
		return failure.because(Missing).withHint("the URL's path is the virtual host; write a / in its name as %%2F")
	case code == connectionForced || code == resourceError || code == internalError || code == notAllowed && strings.Contains(text, "connection limit"):
		return failure.because(NotReady)
	case code == notAllowed:
		return failure.because(Auth).withHint("the user needs permissions in this virtual host")
	case code == notFound && slices.ContainsFunc(amqpQueueIsDown, func(words string) bool { return strings.Contains(text, words) }):
		return failure.because(NotReady).withHint("the queue exists, but the node or the process that holds it is down")
	case code == notFound:
		return failure.because(Missing)
	case code == resourceLocked:
		return failure.withHint("the queue is exclusive to another connection, so no other client can use it")
	}
	return failure
}
