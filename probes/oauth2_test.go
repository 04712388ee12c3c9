package probes_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/oidc"
	"waitgate/probes"
)

func init() {
	samples["oauth2"] = sample{yaml: `{oauth2: {url: "http://ADDRESS/oauth/token", client_id: app, client_secret: CANARY}}`}
}

func TestOAuth2WithARealProvider(t *testing.T) {
	t.Parallel()
	const clientSecret = "a+b/c= %:d"
	provider, err := oidc.New("app:1", clientSecret, time.Hour)
	testserver.Must(t, err)
	address := serveHTTP(t, provider.ServeHTTP)
	with := func(settings string) subject {
		return probe(t, `{oauth2: {client_id: "app:1", client_secret: "%s", %s}}`, clientSecret, settings)
	}
	endpoint := `url: "` + address + oidc.TokenPath + `"`

	result := with(endpoint + ", scopes: [read]").passes()
	if !provider.Accepts(&http.Request{Header: http.Header{"Authorization": {"Bearer " + string(result.Content)}}}) {
		t.Error("the provider does not know the token")
	}
	if result.Lifetime < 59*time.Minute || result.Lifetime > time.Hour {
		t.Errorf("lifetime %s", result.Lifetime)
	}
	with(endpoint + ", auth: body").passes()
	with(`issuer: "` + address + `/"`).passes()
	with(endpoint+", auth: basic_raw").fails(probes.Auth, "invalid_client")
	with(endpoint+", scopes: admin").fails(probes.Auth, "invalid_scope", "check scopes")
	with(`issuer: "`+address+`/realm"`).fails(probes.Status, "discovery: 404")
	probe(t, `{oauth2: {client_id: "app:1", client_secret: wrong, %s}}`, endpoint).fails(probes.Auth, "invalid_client", "check client_id")
	survivesFaults(t, strings.TrimPrefix(address, "http://"), with(`issuer: "http://ADDRESS"`).target, 0)

	ca := testserver.NewCA(t)
	secure := httptest.NewUnstartedServer(provider)
	secure.TLS = ca.ServerTLS(true)
	secure.StartTLS()
	defer secure.Close()
	settings := ", tls: " + ca.ClientSettings(ca.Client("app"))
	with(`url: "` + secure.URL + oidc.TokenPath + `"` + settings).passes()
	// This provider names itself with http://, as one behind a TLS proxy may.
	with(`issuer: "`+secure.URL+`"`+settings).fails(probes.TLS, "plain HTTP", "secret was not sent")
}

func TestOAuth2Replies(t *testing.T) {
	t.Parallel()
	from := func(status int, body string, headers ...string) subject {
		return probe(t, `{oauth2: {url: "%s", client_id: app, client_secret: s3cret}}`, answering(t, status, body, headers...))
	}
	from(404, "").fails(probes.Status, "404")
	from(200, "<html>log in</html>").fails(probes.Protocol, "an HTML page")
	from(200, `{}`).fails(probes.Protocol, "no access_token")
	from(200, `{"access_token": "", "id": "`+canary+`"}`).fails(probes.Protocol, "no access_token")
	from(200, `access_token=`+canary).fails(probes.Protocol, "not shown")
	from(500, `{"access_token": "`+canary+`"}`).fails(probes.Status)
	from(200, `{"error": "bad_client"}`).fails(probes.Auth, "bad_client")
	from(302, "", "Location: /login").fails(probes.Status, "/login")
	// UAA, old and new and in limited mode; Auth0; Entra ID.
	from(401, `{"error": "unauthorized", "error_description": "Bad credentials"}`).fails(probes.Auth, "401 unauthorized: Bad credentials")
	from(401, `{"error": "invalid_client", "error_description": "no such secret s3cret"}`).fails(probes.Auth, "no such secret ***")
	from(503, `{"error": "uaa_unavailable"}`).fails(probes.Status, "503 uaa_unavailable")
	from(403, `{"error": "access_denied"}`).fails(probes.Auth, "audience")
	entra := from(400, `{"error": "invalid_scope", "error_description": "AADSTS1002012: bad scope. Trace ID: 1f Correlation ID: 2e\r\nTimestamp: now"}`).fails(probes.Auth)
	if want := "400 invalid_scope: AADSTS1002012: bad scope."; entra.Message != want {
		t.Errorf("got %q, want %q, which stays the same from one attempt to the next", entra.Message, want)
	}

	claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix()))
	for body, want := range map[string]time.Duration{
		`{"access_token": "t", "expires_in": "3600"}`: time.Hour,
		`{"access_token": "h.` + claims + `.s"}`:      time.Hour,
		`{"access_token": "t", "expires_in": null}`:   0,
	} {
		if got := from(200, body).passes().Lifetime.Round(10 * time.Minute); got != want {
			t.Errorf("%s lasts %s, want %s", body, got, want)
		}
	}
}

func TestOAuth2OnTheWire(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 1)
	address := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		seen <- fmt.Sprintf("%s:%s %s %s %s", user, password, r.Header.Get("X-CF-ENCODED-CREDENTIALS"), r.Header.Get("Accept"), body)
		_, _ = io.WriteString(w, `{"access_token": "t"}`)
	})
	for settings, want := range map[string]string{
		`client_secret: "a+b/c="`:                  "app:a%2Bb%2Fc%3D true application/json grant_type=client_credentials",
		`client_secret: "a+b/c=", auth: basic_raw`: "app:a+b/c=  application/json grant_type=client_credentials",
		`client_secret: "a+b/c=", auth: body`:      ":  application/json client_id=app&client_secret=a%2Bb%2Fc%3D&grant_type=client_credentials",
		`scopes: [a, b], params: {audience: x&y}`:  ":  application/json audience=x%26y&client_id=app&grant_type=client_credentials&scope=a+b",
	} {
		probe(t, `{oauth2: {url: "%s", client_id: app, %s}}`, address, settings).passes()
		if got := <-seen; got != want {
			t.Errorf("with %s the server got\n%s, want\n%s", settings, got, want)
		}
	}
	probe(t, `{oauth2: {client_id: app}}`).isRefused("either url")
	probe(t, `{oauth2: {url: "http://h"}}`).isRefused("client_id is required")
}
