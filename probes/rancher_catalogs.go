package probes

import (
	"context"
	"net/url"
	"strings"
)

const rancherRepoType = "catalog.cattle.io.clusterrepo"

type rancherRepo struct {
	ID       string
	Metadata struct{ Generation int64 }
	Spec     struct {
		URL     string
		Enabled *bool
	}
	Status kubernetesCommonStatus
}

// checkCatalogs asks for the schema afresh. Rancher's own client keeps its first list of schemas, so its retries never see a late one.
func (s rancherServer) checkCatalogs(ctx context.Context, root string) error {
	var schema struct{ ID string }
	if err := s.ask(ctx, root+"/schemas/"+rancherRepoType, nil, &schema); err != nil {
		failure := s.client.env.explain(err).about("the catalog's schema")
		if failure.Reason == Missing {
			failure.withHint("the cluster does not serve %s yet, or the token's user may not list it", ownText(rancherRepoType))
		}
		return failure
	}
	if schema.ID != rancherRepoType {
		return failf(Protocol, "the reply is not the catalog's schema")
	}
	enabled := 0
	for query := (url.Values{}); query != nil; {
		var page rancherRepoPage
		if err := s.ask(ctx, root+"/"+rancherRepoType+"s", query, &page); err != nil {
			return s.client.env.explain(err).about("the repositories")
		}
		for _, repo := range page.Data {
			if isOff(repo.Spec.Enabled) {
				continue
			}
			if err := repo.check(); err != nil {
				return s.client.env.explain(err).about("repository %s", repo.ID)
			}
			enabled++
		}
		next := page.next()
		if next != nil && next.Encode() == query.Encode() {
			return samePageAgain().about("the repositories")
		}
		query = next
	}
	if enabled == 0 {
		return failf(Missing, "the cluster has no enabled repository yet")
	}
	return nil
}

type rancherRepoPage struct {
	Data       []rancherRepo
	Continue   string
	Pagination struct{ Next string }
}

// next returns nil on the last page. Of a link it takes only the query, so the token goes to no other address.
func (p rancherRepoPage) next() url.Values {
	if p.Continue != "" {
		return url.Values{"continue": {p.Continue}}
	}
	_, text, hasQuery := strings.Cut(p.Pagination.Next, "?")
	if !hasQuery {
		return nil
	}
	query, _ := url.ParseQuery(text) // it keeps the pairs that it can read
	return query
}

func (r rancherRepo) check() error {
	if r.Status.ObservedGeneration.isBehind(r.Metadata.Generation) {
		return notObserved()
	}
	name := "Downloaded"
	if strings.HasPrefix(r.Spec.URL, "oci://") {
		name = "OCIDownloaded"
	}
	return r.Status.Conditions.require(name, "True")
}
