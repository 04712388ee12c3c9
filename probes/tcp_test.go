package probes_test

func init() {
	samples["tcp"] = sample{url: "tcp://ADDRESS", yaml: `{tcp: {address: "tcp://ADDRESS"}}`, strict: `{tcp: {address: "ADDRESS", send: CANARY, expect: "^ready"}}`}
}
