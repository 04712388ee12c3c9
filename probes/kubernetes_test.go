package probes_test

import (
	"fmt"
	"net/http"
	"strings"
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

func TestKubernetesTakesOnlyTheAPIsWordThatAJobIsGone(t *testing.T) {
	t.Parallel()
	probe(t, `{kubernetes: {url: "http://localhost", socket: %s/late, object: job/migrate, if_missing: pass}}`, t.TempDir()).fails(probes.Missing, "late does not exist")
}

func TestKubernetesListThatNeverMovesOn(t *testing.T) {
	t.Parallel()
	server := serveDocuments(t, map[string]string{"/api/v1/namespaces/default/pods": `{"kind": "PodList", "metadata": {"continue": "2"}}`})
	probe(t, `{kubernetes: {url: "%s", object: pods, selector: a=b}}`, server).fails(probes.Protocol, "the same page")
}

func TestKubernetesRelayedErrorStaysTheSame(t *testing.T) {
	t.Parallel()
	for _, body := range []string{`{"message": "read tcp 10.0.0.1:40312-\u003e10.0.0.2:443: reset"}`, "read tcp 10.0.0.1:40312->10.0.0.2:443: reset"} {
		server := answering(t, http.StatusServiceUnavailable, body)
		probe(t, `{kubernetes: {url: "%s", resource: pods.metrics.k8s.io}}`, server).fails(probes.Status, "503 read tcp 10.0.0.2:443: reset")
	}
}

func TestKubernetesTellsScalingDownFromARollout(t *testing.T) {
	t.Parallel()
	server := serveDocuments(t, map[string]string{kubeApps + "/statefulsets/db": `{"metadata": {"name": "db", "generation": 2}, "spec": {"replicas": 1},
		"status": {"observedGeneration": 2, "replicas": 3, "updatedReplicas": 3, "readyReplicas": 3}}`})
	probe(t, `{kubernetes: {url: "%s", object: sts/db}}`, server).fails(probes.NotReady, "scaling down from 3 pods to 1")
}

func TestKubeconfigsProxyPasswordIsASecret(t *testing.T) {
	t.Parallel()
	proxy := answering(t, http.StatusProxyAuthRequired, "not "+canary)
	path := testserver.WriteFile(t, t.TempDir(), "config", `{current-context: a, contexts: [{name: a, context: {cluster: a}}],
		clusters: [{name: a, cluster: {server: "`+proxy+`", proxy-url: "http://u:`+canary+"@"+strings.TrimPrefix(proxy, "http://")+`"}}]}`)
	probe(t, "{kubernetes: {kubeconfig: %s, object: pod/x}}", path).fails(probes.Auth, "407 not ***")
}

// serveDocuments answers each path with its JSON, whatever the query.
func serveDocuments(t *testing.T, documents map[string]string) (url string) {
	return serveHTTP(t, func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write([]byte(documents[r.URL.Path])) })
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
		"object: pod/x, condition: A=true false":           "NAME=False",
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
