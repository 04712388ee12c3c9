//go:build linux

package examples_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"waitgate/internal/testserver"
	"waitgate/internal/testserver/binary"
	"waitgate/internal/testserver/oidc"
)

func TestKubernetesManifestsHaveValidConfigurationsAndReadOnlyRoots(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("kubernetes/*.yaml")
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return file == "kubernetes/rbac.yaml" }) {
		spec, configurations := podOf(t, testserver.ReadFile(t, file)), 0
		for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
			if !c.SecurityContext.ReadOnlyRoot {
				t.Errorf("%s: a container can write to its root", file)
			}
			for _, variable := range c.Env {
				if variable.Name == "WAITGATE_YAML" {
					binary.CheckConfiguration(t, variable.Value)
					configurations++
				}
			}
		}
		if configurations != 1 {
			t.Errorf("%s has %d configurations", file, configurations)
		}
	}
}

func TestKubernetesAPIServer(t *testing.T) {
	t.Parallel()
	cluster := testserver.StartKubernetes(t)
	cluster.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/warn: restricted}}}")

	t.Run("accepts the manifests as restricted", func(t *testing.T) {
		// Pod Security refuses only pods. Of a Deployment it warns.
		dryRun := []string{"apply", "--namespace=shop", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f"}
		lax := replace(t, testserver.ReadFile(t, "kubernetes/sidecar.yaml"), "runAsNonRoot: true", "runAsNonRoot: false")
		if printed, err := cluster.Kubectl(t, lax, append(dryRun, "-")...); err == nil || !strings.Contains(printed, "PodSecurity") {
			t.Fatalf("the check lets root through: %s", printed)
		}
		if printed, err := cluster.Kubectl(t, "", append(dryRun, "kubernetes")...); err != nil || strings.Count(printed, "deployment.apps/") != 4 {
			t.Errorf("%v: %s", err, printed)
		}
	})

	t.Run("lets the init container pass with the example's rights", func(t *testing.T) {
		api := testserver.FreeAddress(t)
		testserver.ServeHTTPAt(t, "tcp", api, healthy)
		pod := newPod(t, "init-container.yaml", "api:8080", api)
		if printed, err := cluster.Kubectl(t, "", "apply", "--namespace=shop", "-f", "kubernetes/rbac.yaml"); err != nil {
			t.Fatal(printed)
		}
		for name, content := range map[string]string{"token": cluster.ServiceAccountToken(t, "shop", "web"), "ca.crt": testserver.ReadFile(t, cluster.CA.CertFile), "namespace": "shop"} {
			pod.addFile("var/run/secrets/kubernetes.io/serviceaccount/"+name, content, 0o644)
		}
		host, port, _ := net.SplitHostPort(cluster.Address)
		pod.variables = []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port}
		for _, kind := range []string{"job migrate", "deployment api"} {
			if printed, err := cluster.Kubectl(t, "", strings.Fields("create "+kind+" --namespace=shop --image=none")...); err != nil {
				t.Fatal(printed)
			}
		}

		gate := pod.start(pod.InitContainers[0])
		gate.Says("migrate: waiting")
		cluster.SetStatus(t, "/apis/batch/v1/namespaces/shop/jobs/migrate", `{"startTime": "2020-01-01T00:00:00Z", "completionTime": "2020-01-01T00:00:01Z",
			"succeeded": 1, "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}`)
		gate.Says("api: waiting")
		cluster.SetStatus(t, "/apis/apps/v1/namespaces/shop/deployments/api", `{"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1,
			"readyReplicas": 1, "availableReplicas": 1, "conditions": [{"type": "Available", "status": "True"}]}`)
		gate.Expect(0, "ready")

		pod.start(pod.InitContainers[0], "--fail-on=auth", "k8s://deployment/other").Expect(1, "403")
		if message := testserver.ReadFile(t, filepath.Join(pod.root, "dev/termination-log")); !strings.Contains(message, "deployment/other") || !strings.Contains(message, "403") {
			t.Errorf("the termination message is %q", message)
		}
	})
}

func TestKubernetesHandsATokenToAnotherUser(t *testing.T) {
	t.Parallel()
	address, ca := testserver.FreeAddress(t), testserver.NewCA(t)
	pod := newPod(t, "token.yaml", "login.example.com", address, "api.example.com", address)
	pod.addFile("etc/ssl/certs/ca-certificates.crt", testserver.ReadFile(t, ca.CertFile), 0o644)
	secret := testserver.WriteFile(t, pod.volume("oauth"), "client-secret", awkward)
	testserver.Must(t, os.Chmod(secret, 0o440))

	provider, err := oidc.New("worker", awkward, time.Hour)
	testserver.Must(t, err)
	routes := http.NewServeMux()
	routes.Handle(oidc.TokenPath, provider)
	routes.HandleFunc("/whoami", func(w http.ResponseWriter, r *http.Request) {
		if !provider.Accepts(r) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	testserver.ServeHTTPSAt(t, address, ca, routes)

	pod.start(pod.InitContainers[0]).Expect(0, "ready")
	callWith := func(file string) *binary.Running {
		return pod.start(pod.Containers[0], "--once", fmt.Sprintf("{http: {url: 'https://%s/whoami', bearer: {file: %s}}}", address, file))
	}
	callWith("/run/auth/token").Expect(0)
	callWith("/run/oauth/client-secret").Expect(1, "/run/oauth/client-secret")
	pod.SecurityContext.FSGroup = 0
	callWith("/run/auth/token").Expect(1, "permission denied")
}

func TestKubernetesSidecarAnswersItsProbes(t *testing.T) {
	t.Parallel()
	api, port := testserver.FreeAddress(t), strconv.Itoa(testserver.FreePort(t))
	var up atomic.Bool
	testserver.ServeHTTPAt(t, "tcp", api, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	pod := newPod(t, "sidecar.yaml", "api:8080", api, "=:8086", "=127.0.0.1:"+port, "8086", port, "interval=10s", "interval=50ms")
	spec := pod.InitContainers[0]
	sidecar := pod.start(spec)
	await := func(want string) {
		sidecar.Await(t, "startup, readiness and liveness are "+want, func() bool {
			var codes []int
			for _, probe := range []httpProbe{spec.StartupProbe, spec.ReadinessProbe, spec.LivenessProbe} {
				if response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d%s", probe.HTTPGet.Port, probe.HTTPGet.Path)); err == nil {
					codes = append(codes, response.StatusCode)
					_ = response.Body.Close()
				}
			}
			return fmt.Sprint(codes) == want
		})
	}
	await("[503 503 200]")
	up.Store(true)
	await("[200 200 200]")
	up.Store(false)
	await("[200 503 200]")
	testserver.Must(t, sidecar.Process.Process.Signal(syscall.SIGTERM))
	sidecar.Expect(0)
}

func TestKubernetesWrapperWaitsInTheAppsContainer(t *testing.T) {
	t.Parallel()
	api := testserver.FreeAddress(t)
	pod := newPod(t, "wrapper.yaml", "api:8080", api)
	pod.start(pod.InitContainers[0]).Expect(0, "installed")
	app := pod.start(pod.Containers[0], "--help")
	app.Says("connection refused")
	testserver.ServeHTTPAt(t, "tcp", api, healthy)
	if log := app.Expect(0); !strings.Contains(log, "Usage:") {
		t.Error("the app did not run")
	}
}
