package probes_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"waitgate/internal/testserver"
	"waitgate/probes"
)

func testServiceAccount(c kubeCluster) {
	t, folder := c.t, c.t.TempDir()
	c.Apply(t, `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: shop}}`)
	host, port, _ := net.SplitHostPort(c.Address)
	inPod := func(settings string) subject {
		return probe(t, "{kubernetes: {service_account: %q, %s}}", folder, settings).with("KUBERNETES_SERVICE_HOST="+host, "KUBERNETES_SERVICE_PORT="+port)
	}
	web := inPod("object: deployment/web")
	web.fails(probes.Missing, "token does not exist", "automountServiceAccountToken")
	testserver.WriteFile(t, folder, "ca.crt", testserver.ReadFile(t, c.CA.CertFile))
	testserver.WriteFile(t, folder, "namespace", "shop")
	testserver.WriteFile(t, folder, "token", canary)
	web.fails(probes.Auth, "401 Unauthorized", "has expired")
	testserver.WriteFile(t, folder, "token", c.ServiceAccountToken(t, "shop", "app"))

	const rule = `{apiGroups: ["apps"], resources: [deployments], verbs: [get]}`
	web.fails(probes.Auth, "403", "system:serviceaccount:shop:app", "a Role in namespace shop with the rule "+rule)
	inPod("object: svc/db").fails(probes.Auth, `{apiGroups: ["discovery.k8s.io"], resources: [endpointslices], verbs: [list]}`)
	inPod("object: node/a, condition: Ready").fails(probes.Auth, `a ClusterRole with the rule {apiGroups: [""], resources: [nodes]`)
	c.Apply(t, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: app, namespace: shop}, rules: [`+rule+`]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: app, namespace: shop},
 roleRef: {kind: Role, name: app}, subjects: [{kind: ServiceAccount, name: app, namespace: shop}]}`)
	web.comesTo(probes.Missing, "not found in namespace shop")

	// A server named by url gets nothing of the pod's or the kubeconfig's.
	c.probe(`object: pod/x, url: "https://%s", tls: {ca: %q}`, c.Address, c.CA.CertFile).fails(probes.Auth, "no login was given")
}

func testKubeconfig(c kubeCluster) {
	t, folder := c.t, c.t.TempDir()
	data := func(path string) string {
		return base64.StdEncoding.EncodeToString([]byte(testserver.ReadFile(t, path)))
	}
	admin := c.CA.Sign(&x509.Certificate{Subject: pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}}})
	testserver.WriteFile(t, folder, "ca.pem", testserver.ReadFile(t, c.CA.CertFile))
	testserver.WriteFile(t, folder, "token", testserver.KubernetesAdminToken+"\n")
	write := func(cluster, user string) string {
		return testserver.WriteFile(t, folder, ".kube/config", fmt.Sprintf(`
current-context: a
contexts: [{name: a, context: {cluster: c, user: u, namespace: kube-public}}, {name: b, context: {cluster: c, user: nobody}}]
clusters: [{name: c, cluster: {server: "https://%s", %s}}]
users: [{name: u, user: {%s}}]`, c.Address, cluster, user))
	}
	with := func(settings string) subject {
		return probe(t, "{kubernetes: {object: namespace/default, exists: true, %s}}", settings).with("HOME=" + folder)
	}
	const relativeCA, plugin = "certificate-authority: ../ca.pem", "exec: {command: aws, args: [" + canary + "]}"
	plain, token := with(""), "token: "+testserver.KubernetesAdminToken
	plain.fails(probes.Missing, "config does not exist", "outside a pod")

	for _, login := range [][2]string{
		{relativeCA, "tokenFile: ../token"},
		{"certificate-authority-data: " + data(c.CA.CertFile), "client-certificate-data: " + data(admin.CertFile) + ", client-key-data: " + data(admin.KeyFile)},
		{"insecure-skip-tls-verify: true", "client-certificate: " + admin.CertFile + ", client-key: " + admin.KeyFile},
		{relativeCA + ", tls-server-name: localhost", token},
	} {
		write(login[0], login[1])
		plain.passes()
	}
	probe(t, "k8s://pod/x").with("HOME="+folder).fails(probes.Missing, "in namespace kube-public")
	with("context: b").fails(probes.Missing, `no user named "nobody"`)
	with("context: z").fails(probes.Missing, `no context named "z"`)

	for _, bad := range []struct {
		cluster, user string
		reason        probes.Reason
		says          string
	}{
		{"", token, probes.TLS, "unknown authority"},
		{relativeCA, plugin, probes.Auth, "an exec plugin"},
		{relativeCA, "auth-provider: {name: oidc}", probes.Auth, "an auth-provider"},
		{relativeCA, "username: a, password: " + canary, probes.Auth, "user name and password"},
		{relativeCA, token + ", as: other", probes.Auth, "impersonation"},
		{relativeCA, "client-key-data: " + canary, probes.Missing, "no usable client-key-data"},
		{relativeCA, "client-key: " + data(admin.KeyFile), probes.Missing, "no usable client-key"},
		{relativeCA, "exec: " + canary, probes.Missing, "not a valid kubeconfig"},
		{relativeCA + `, proxy-url: "http://u:` + canary + "@" + testserver.FreeAddress(t) + `"`, token, probes.Refused, "through the proxy"},
	} {
		write(bad.cluster, bad.user)
		plain.fails(bad.reason, bad.says)
	}

	path := write(relativeCA, plugin)
	with(token).passes()
	with("kubeconfig: " + c.Kubeconfig).passes()
	separator := string(os.PathListSeparator)
	plain.with("KUBECONFIG=" + filepath.Join(folder, "none") + separator + c.Kubeconfig + separator + path).passes()
	plain.with("KUBECONFIG="+path+separator+c.Kubeconfig).fails(probes.Auth, "exec plugin")
}
