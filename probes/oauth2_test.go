package probes_test

func init() {
	samples["oauth2"] = sample{yaml: `{oauth2: {url: "http://ADDRESS/oauth/token", client_id: app, client_secret: CANARY}}`}
}
