package probes_test

func init() {
	samples["nats"] = sample{url: "nats://app:CANARY@ADDRESS", yaml: `{nats: {url: "nats://ADDRESS", user: app, password: CANARY}}`}
}
