package probes_test

import (
	"fmt"
	"testing"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

func init() {
	samples["kubernetes"] = sample{
		url: "k8s://prod/deployment/web", yaml: `{kubernetes: {object: deployment/web, namespace: prod}}`,
		strict: `{kubernetes: {object: deployment/web, url: "http://ADDRESS", token: CANARY}}`,
	}
}

// kubeCluster is a real API server, as one subtest sees it.
type kubeCluster struct {
	*testserver.Kubernetes
	t *testing.T
}

// probe is a probe with these settings that logs in as the admin.
func (c kubeCluster) probe(format string, args ...any) subject {
	return probe(c.t, "{kubernetes: {%s}}", fmt.Sprintf(format, args...)).with("KUBECONFIG=" + c.Kubeconfig)
}

func TestKubernetes(t *testing.T) {
	t.Parallel()
	server := testserver.StartKubernetes(t, "deployment", "replicaset", "job", "statefulset")
	for name, test := range map[string]func(kubeCluster){
		"deployment": testDeployment, "statefulset": testStatefulSet, "daemonset": testDaemonSet, "job": testJob, "pod": testPod,
		"pages": testPages, "service": testService, "custom resource": testCustomResource, "existence": testExistence,
		"service account": testServiceAccount, "kubeconfig": testKubeconfig, "faults": testKubernetesFaults,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(kubeCluster{server, t})
		})
	}
}

func testKubernetesFaults(c kubeCluster) {
	survivesFaults(c.t, c.Address, fmt.Sprintf(`{kubernetes: {object: namespace/default, exists: true, url: "https://ADDRESS", token: %s, tls: {ca: %q}}}`,
		testserver.KubernetesAdminToken, c.CA.CertFile), 1)
}

func TestKubernetesNeverPassesOnAnotherServersReply(t *testing.T) {
	t.Parallel()
	for _, server := range []string{
		answering(t, 200, `{}`), answering(t, 200, `[]`), answering(t, 200, `null`), answering(t, 200, `ok `+canary),
		answering(t, 200, `{"metadata": {"name": "x"}, "spec": {}, "status": {}, "kind": "PodList", "items": []}`),
		answering(t, 404, `404 page not found`), answering(t, 404, `{"kind": "Status", "reason": "NotFound", "details": {}}`),
	} {
		for _, settings := range []string{
			"object: deploy/x", "object: sts/x", "object: ds/x", "object: job/x, if_missing: pass", "object: pod/x", "object: svc/x", "object: crd/x",
			"object: pods, selector: a=b", "object: node/x, condition: Ready", "object: secret/x, exists: true", "resource: widgets.example.com",
		} {
			if _, failure := probe(t, `{kubernetes: {url: "%s", %s}}`, server, settings).attempt(); failure == nil {
				t.Errorf("%s passed at %s", settings, server)
			}
		}
	}
}

func TestKubernetesSettings(t *testing.T) {
	t.Parallel()
	for target, want := range map[string]probes.Description{
		"k8s://Deployment/web":                        {Target: "deployment/web"},
		"k8s://job.batch/migrate?namespace=prod":      {Target: "prod/job.batch/migrate", RunsOnce: true},
		"k8s://pods?selector=app=db,tier!=cache":      {Target: "pods[app=db,tier!=cache]"},
		"k8s://job.example.com/x?condition=Ready":     {Target: "job.example.com/x"},
		"{kubernetes: svc/db}":                        {Target: "svc/db"},
		"{kubernetes: {resource: things.example.io}}": {Target: "things.example.io"},
	} {
		if got := probe(t, "%s", target).describe(); got != want {
			t.Errorf("%s is %+v, want %+v", target, got, want)
		}
	}
	for settings, want := range map[string]string{
		"":                               "either object",
		"object: pod/x, resource: pods":  "either object",
		"object: pods":                   "with a selector",
		"object: pod/x, selector: a=b":   "with a selector",
		"object: pod/..":                 "KIND/NAME",
		"object: a/pod/x, namespace: b":  "in one namespace",
		"object: pod/x, namespace: ../x": "lower-case letters",
		"object: 'k8s://pod/x?token=" + canary + "'":       "query takes",
		"object: deploymnet/x":                             "set condition",
		"object: pod/x, condition: Ready=maybe":            "NAME=False",
		"object: pod/x, condition: A, exists: true":        "remove one",
		"object: pod/x, if_missing: pass":                  "only a Job",
		"object: deploy/x, min: 2":                         "min counts",
		"resource: a/b":                                    "PLURAL.GROUP",
		"resource: pods, condition: Ready":                 "go with object",
		"object: pod/x, url: 'https://a', context: b":      "would go unused",
		"object: pod/x, url: 'https://" + canary + "@a'":   "set token",
		"object: pod/x, service_account: a, kubeconfig: b": "not both",
	} {
		probe(t, "{kubernetes: {%s}}", settings).isRefused(want)
	}
	probe(t, "k8s://pod/x").fails(probes.Missing, "no cluster is known", "KUBECONFIG")
}
