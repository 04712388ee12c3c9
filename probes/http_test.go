package probes_test

func init() {
	samples["http"] = sample{url: "http://app:CANARY@ADDRESS/health?key=CANARY", yaml: `{http: {url: "http://ADDRESS/health?key=CANARY", user: app, password: CANARY}}`, strict: `{http: {url: "http://ADDRESS/health?key=CANARY", user: app, password: CANARY, expect: {body: ready}}}`}
}
