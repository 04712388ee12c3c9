package probes

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
)

func init() {
	register(Kind{Name: "redis", Schemes: []string{"redis", "rediss"}, Cleartext: []string{"", "redis", "unix"}, New: func() Probe { return new(redisProbe) }})
}

// redisProbe passes when it logs in, and PING gets PONG.
type redisProbe struct {
	// `redis://USER:PASSWORD@HOST:PORT/DATABASE`, `rediss://` for TLS, or `unix:///PATH`. Default port 6379.
	URL secret.URL `yaml:"url" is:"required,target"`
	// The ACL user. Default: the URL's, else the server's default user.
	User string `yaml:"user"`
	// The password. Default: the URL's, else `REDISCLI_AUTH`.
	Password secret.Value `yaml:"password"`
	// A key that must exist.
	Key string `yaml:"key"`
	// TLS settings. Giving any switches TLS on.
	TLS *tlsSettings `yaml:"tls"`

	socket, database string
}

func (p *redisProbe) Check(c *setting.Check) {
	parameters := parametersOf(c, p.URL)
	defer parameters.finish()
	p.settleLogin(c, parameters)
	p.settleTLS(c, parameters)
	p.database = parameters.take("db")
	if p.URL.Scheme() == "unix" {
		p.socket = socketPath(c, "url", p.URL)
	} else if checkURL(c, "url", p.URL, "redis", "rediss", "unix") {
		p.URL = p.URL.WithHost(p.URL.Address(6379))
		p.database = cmp.Or(p.database, strings.Trim(p.URL.Reveal().Path, "/"))
	}
	if _, err := strconv.ParseUint(cmp.Or(p.database, "0"), 10, 31); err != nil {
		c.Errorf("url", "the database must be a number, as in redis://HOST/0; to wait for a key, set key")
	}
}

func (p *redisProbe) settleLogin(c *setting.Check, parameters *urlParameters) {
	user, password := p.URL.Credentials()
	password = cmp.Or(password, parameters.take("password"))
	if _, hasColon := p.URL.Reveal().User.Password(); !hasColon && password == "" && !p.Password.IsSet() {
		user, password = "", user // redis://PASSWORD@HOST, as redis-cli reads it
	}
	p.User = cmp.Or(p.User, user, parameters.take("username"))
	p.Password = cmp.Or(p.Password, secret.Literal(password), secret.Literal(c.Getenv("REDISCLI_AUTH")))
}

func (p *redisProbe) settleTLS(c *setting.Check, parameters *urlParameters) {
	verification := parameters.choice("ssl_cert_reqs", "", "required", "optional", "none", "CERT_REQUIRED", "CERT_OPTIONAL", "CERT_NONE")
	named := tlsSettings{
		CA: parameters.take("ssl_ca_certs"), Cert: parameters.take("ssl_certfile"), Key: parameters.take("ssl_keyfile"),
		Insecure: isOn(parameters.flag("skip_verify")) || verification == "none" || verification == "CERT_NONE",
	}
	ssl, tls := parameters.flag("ssl"), parameters.flag("tls")
	asked := isOn(ssl) || isOn(tls) || verification != ""
	p.URL, p.TLS = settleSchemes(c, p.URL, "redis", p.TLS, named, asked)
}

func (p *redisProbe) Describe() Description { return Description{Target: p.URL.String()} }

func (p *redisProbe) Attempt(ctx context.Context, env *Env) (Result, error) {
	password, err := env.secret(p.Password)
	if err != nil {
		return Result{}, err
	}
	conn, err := env.dialServer(ctx, p.socket, p.URL.Reveal().Host, p.TLS)
	if err != nil {
		return Result{}, err
	}
	defer conn.Close() // Redis asks for no more than that; QUIT is deprecated
	server := redisServer{conn, bufio.NewReader(conn)}

	switch {
	case p.User != "":
		err = server.expect("+OK", "AUTH", p.User, password)
	case password != "":
		err = server.expect("+OK", "AUTH", password)
	}
	if err == nil && strings.Trim(p.database, "0") != "" {
		err = server.expect("+OK", "SELECT", p.database)
	}
	if err == nil {
		err = server.expect("+PONG", "PING")
	}
	if err != nil || p.Key == "" {
		return Result{}, err
	}
	return Result{}, server.checkKey(p.Key)
}

var errNotRedis = errors.New("it is not what Redis would say")

// redisServer speaks as much of RESP as commands with one-line replies need, so no length that a peer sends is ever trusted.
type redisServer struct {
	conn    net.Conn
	replies *bufio.Reader
}

func (s redisServer) ask(words ...string) (string, error) {
	request := fmt.Appendf(nil, "*%d\r\n", len(words))
	for _, word := range words {
		request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(word), word)
	}
	if _, err := s.conn.Write(request); err != nil {
		return "", err
	}
	line, err := s.replies.ReadSlice('\n')
	reply := strings.TrimRight(string(line), "\r\n")
	switch {
	case errors.Is(err, bufio.ErrBufferFull):
		return "", errNotRedis
	case err != nil:
		return "", err
	case strings.HasPrefix(reply, "-"):
		return "", redisFailure(reply[1:])
	}
	return reply, nil
}

func (s redisServer) expect(want string, words ...string) error {
	reply, err := s.ask(words...)
	if err == nil && reply != want {
		return errNotRedis
	}
	return err
}

func (s redisServer) checkKey(key string) error {
	switch reply, err := s.ask("EXISTS", key); {
	case err != nil || reply == ":1":
		return err
	case reply == ":0":
		return failf(Missing, "the key %s does not exist", ownText(key))
	default:
		return errNotRedis
	}
}

func redisFailure(text string) *Failure {
	failure := failf(Status, "%s", text)
	switch code, _, _ := strings.Cut(text, " "); {
	case code == "NOAUTH":
		return failure.because(Auth).withHint("no password was given; set password, or write redis://:PASSWORD@HOST")
	case code == "WRONGPASS" || strings.HasPrefix(text, "ERR invalid password"):
		return failure.because(Auth).withHint("check the user and the password")
	case code == "NOPERM":
		return failure.because(Auth).withHint("the user needs +ping; for a database +select; and for key, +exists and the right to read it")
	case code == "DENIED":
		return failure.because(Auth).withHint("the server is in protected mode; give it a password")
	case strings.Contains(text, "without any password configured") || strings.Contains(text, "no password is set"):
		return failure.because(Auth).withHint("the server has no password; remove ours, or check that this is the right server")
	case strings.Contains(text, "wrong number of arguments for 'auth'"):
		return failure.because(Auth).withHint("Redis has users only from version 6; remove the user, and write redis://:PASSWORD@HOST")
	case code == "LOADING" || code == "BUSY" || code == "MASTERDOWN" || code == "CLUSTERDOWN" || code == "TRYAGAIN" || code == "MISCONF",
		strings.HasPrefix(text, "ERR max number of clients"):
		return failure.because(NotReady)
	case code == "MOVED" || code == "ASK":
		return failure.because(Mismatch).withHint("another node of the cluster has the key; probe them all in a parallel group with need: 1")
	case strings.Contains(text, "DB index"):
		return failure.because(Missing).withHint("check the number after the URL's host")
	}
	return failure
}
