package fallback

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/conf"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"waitgate/internal/secret"
	"waitgate/internal/setting"
	"waitgate/internal/testserver"
	"waitgate/internal/testserver/natsserver"
)

func TestTheShapeIsBOSHs(t *testing.T) {
	auth := natsAuth{Users: []natsUser{
		{Subject: source{text: "C=USA, O=Cloud Foundry, CN=default.director.bosh-internal\n"}, Publish: []string{"agent.*", "hm.director.alert"}, Subscribe: []string{"director.>"}},
		{Subject: source{text: "CN=hm"}, Subscribe: []string{"hm.director.alert"}},
	}}
	const want = `{"authorization":{"users":[` +
		`{"user":"C=USA, O=Cloud Foundry, CN=default.director.bosh-internal","permissions":{"publish":["agent.*","hm.director.alert"],"subscribe":["director.>"]}},` +
		`{"user":"CN=hm","permissions":{"publish":{"deny":[">"]},"subscribe":["hm.director.alert"]}}]}}`
	// BOSH's sync overwrites a file that is not JSON, so it has to be.
	if got, err := auth.render(new(secret.Set)); string(got) != want || err != nil || !json.Valid(got) {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestTheRealServerMatchesCertificateSubjects(t *testing.T) {
	attribute := func(value string, id ...int) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: id, Value: value}
	}
	raw := func(sequence ...pkix.RelativeDistinguishedNameSET) *x509.Certificate {
		encoded, err := asn1.Marshal(pkix.RDNSequence(sequence))
		testserver.Must(t, err)
		return &x509.Certificate{RawSubject: encoded}
	}
	type set = pkix.RelativeDistinguishedNameSET
	ca, auth := testserver.NewCA(t), natsAuth{}
	var clients []testserver.Certificate
	for _, template := range []*x509.Certificate{
		{Subject: pkix.Name{Country: []string{"USA"}, Organization: []string{"Cloud Foundry"}, CommonName: "default.hm.bosh-internal"}},
		{Subject: pkix.Name{Organization: []string{"Example, Inc."}, CommonName: "comma"}},
		{Subject: pkix.Name{Organization: []string{"Müller & Söhne 株式会社"}, CommonName: "é"}},
		{Subject: pkix.Name{Organization: []string{`a/b+c="d"\<e>;$F`}, CommonName: "#hash "}},
		{Subject: pkix.Name{OrganizationalUnit: []string{"one", "two"}, CommonName: "several values"}},
		raw(set{attribute("reversed", 2, 5, 4, 3)}, set{attribute("a", 2, 5, 4, 11)}, set{attribute("b", 2, 5, 4, 11)}),
		raw(set{attribute("com", 0, 9, 2342, 19200300, 100, 1, 25)}, set{attribute("domain", 2, 5, 4, 3)}),
		raw(set{attribute("Org, Ltd", 2, 5, 4, 10)}, set{attribute("mail", 2, 5, 4, 3)}, set{attribute("a@b.example", 1, 2, 840, 113549, 1, 9, 1)}),
	} {
		clients = append(clients, ca.Sign(template))
		auth.Users = append(auth.Users, natsUser{Certificate: clients[len(clients)-1].CertFile})
	}
	rendered, err := auth.render(new(secret.Set))
	testserver.Must(t, err)
	own := ca.Server()
	running := natsserver.Start(t, fmt.Sprintf("tls { ca_file: %q, cert_file: %q, key_file: %q, verify_and_map: true, timeout: 30 }\n%s",
		ca.CertFile, own.CertFile, own.KeyFile, rendered[1:len(rendered)-1]))
	for i, client := range append(clients, ca.Client("comma")) {
		conn, err := nats.Connect(running.ClientURL(), nats.Timeout(testserver.Patience), nats.Secure(&tls.Config{RootCAs: ca.Pool(), Certificates: []tls.Certificate{client.TLS}}))
		if (err == nil) != (i < len(clients)) {
			t.Errorf("%s: %v\n%s", client.TLS.Leaf.Subject, err, rendered)
		}
		conn.Close()
	}
}

func FuzzTheRealParserReadsBackWhatIsRendered(f *testing.F) {
	f.Add("app", "p@ss/w:rd#%?", "director.>")
	f.Add(`a"},{"user":"evil`, "$HOME ${X} \\u0041 \\", "a.*.b")
	f.Add("é\u2028", "\x00\x01\t\r\n\x7f\xff", "q group")
	f.Add("include x", "'#//", `"]}`)
	f.Add("1k", "true", "$JS.API.>")
	f.Fuzz(func(t *testing.T, name, password, subject string) {
		user := natsUser{User: name, Password: secret.Literal(password), Subscribe: []string{subject}}
		var check setting.Check
		if user.Check(&check); len(check.Findings) > 0 {
			t.Skip()
		}
		rendered, err := (&natsAuth{Users: []natsUser{user}}).render(new(secret.Set))
		testserver.Must(t, err)
		var options server.Options
		if err := options.ProcessConfigString(string(rendered)); err != nil {
			t.Fatalf("%v\n%s", err, rendered)
		}
		if len(options.Users) != 1 {
			t.Fatalf("%d users in %s", len(options.Users), rendered)
		}
		got := options.Users[0]
		if got.Username != name || got.Password != password || !slices.Equal(got.Permissions.Subscribe.Allow, user.Subscribe) || !slices.Equal(got.Permissions.Publish.Deny, []string{">"}) {
			t.Errorf("read back %q %q %+v from %s", got.Username, got.Password, got.Permissions.Subscribe, rendered)
		}
	})
}

func FuzzAnEmptyFileHoldsNothing(f *testing.F) {
	for _, seed := range []string{"{}", "{ ]", `{"authorization":{"users":[]}}`, "authorization{users:[{user:a}]}", "authorization {} \n authorization { token: x }"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		file := File{Spec: &Spec{NATSAuth: &natsAuth{}}}
		if !file.isEmpty([]byte(content)) || string(trimmed([]byte(content))) == boshPlaceholder {
			return
		}
		// Whatever the real parser makes of it must have no value in it.
		parsed, err := conf.Parse(content)
		rest := strings.NewReplacer("map[", "", "authorization:", "", "users:", "", "[", "", "]", "").Replace(fmt.Sprint(parsed))
		if err == nil && strings.Trim(rest, "\ufeff") != "" {
			t.Errorf("%q counts as empty, but holds %v", content, parsed)
		}
	})
}
