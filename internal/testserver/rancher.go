package testserver

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// The stand-in's token, and the paths of its one cluster, whose name is shop.
const (
	RancherToken       = "token-x7k2p:c0de5ec2e7c0de5ec2e7c0de5ec2e702"
	RancherClusterID   = "c-m-4x7kq2"
	RancherClusterPath = "/v3/clusters/" + RancherClusterID
	RancherVersionPath = "/k8s/clusters/" + RancherClusterID + "/version"
	RancherSchemaPath  = "/k8s/clusters/" + RancherClusterID + "/v1/schemas/catalog.cattle.io.clusterrepo"
	RancherReposPath   = "/k8s/clusters/" + RancherClusterID + "/v1/catalog.cattle.io.clusterrepos"
)

// RancherDownloaded is a repository that is ready.
const RancherDownloaded = `{"id": "rancher-charts", "metadata": {"generation": 1}, "spec": {"gitRepo": "https://git.example.com/charts"},
	"status": {"observedGeneration": 1, "conditions": [{"type": "FollowerDownloaded", "status": "True"}, {"type": "Downloaded", "status": "True"}]}}`

// Rancher is a stand-in, since the real server needs a cluster with running pods. It starts out wholly ready.
type Rancher struct {
	// Address is the host and port of its HTTPS API.
	Address string
	CA      *CA

	mu      sync.Mutex
	replies map[string]rancherReply
}

type rancherReply struct {
	status int
	body   string
}

// StartRancher starts the stand-in.
func StartRancher(t testing.TB) *Rancher {
	t.Helper()
	r := &Rancher{CA: NewCA(t)}
	r.Reset()
	server := httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	server.TLS = r.CA.ServerTLS(false)
	server.Config.ErrorLog = NoLog() // tests break handshakes on purpose
	server.StartTLS()
	t.Cleanup(server.Close)
	r.Address = server.Listener.Addr().String()
	return r
}

// Reset makes everything ready again.
func (r *Rancher) Reset() {
	const cluster = `{"id": "` + RancherClusterID + `", "type": "cluster", "name": "shop", "state": "active",
		"conditions": [{"type": "Ready", "status": "True"}, {"type": "Connected", "status": "True"}, {"type": "Updated", "status": "True"}]}`
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replies = map[string]rancherReply{
		RancherClusterPath:       {http.StatusOK, cluster},
		"/v3/clusters?name=shop": {http.StatusOK, `{"type": "collection", "data": [` + cluster + `]}`},
		RancherVersionPath:       {http.StatusOK, `{"major": "1", "minor": "31", "gitVersion": "v1.31.4+rke2r1"}`},
		RancherSchemaPath:        {http.StatusOK, `{"id": "catalog.cattle.io.clusterrepo", "type": "schema", "collectionMethods": ["GET", "POST"]}`},
		RancherReposPath:         {http.StatusOK, `{"type": "collection", "data": [` + RancherDownloaded + `]}`},
	}
}

// Answer sets the reply to a path, with its query if it has one.
func (r *Rancher) Answer(path string, status int, body string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replies[path] = rancherReply{status, body}
}

func (r *Rancher) serve(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	reply, known := r.replies[request.URL.RequestURI()]
	r.mu.Unlock()
	switch {
	case request.Header.Get("Authorization") != "Bearer "+RancherToken:
		reply = rancherReply{http.StatusUnauthorized, `{"type": "error", "status": "401", "message": "must authenticate"}`}
	case !known && request.URL.Path == "/v3/clusters":
		reply = rancherReply{http.StatusOK, `{"type": "collection", "data": []}`}
	case !known:
		reply.status = http.StatusNotFound
	}
	w.WriteHeader(reply.status)
	_, _ = io.WriteString(w, reply.body)
}
