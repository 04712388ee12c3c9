package probes

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strings"
)

// nomadMember is a server as gossip knows it. Addr is its serf address, which clients must not use.
type nomadMember struct {
	Name, Addr, Status string
	Tags               struct {
		Region, Port string
		RPCAddr      string `json:"rpc_addr"`
	}
}

func (m nomadMember) rpcAddress() string {
	return net.JoinHostPort(cmp.Or(m.Tags.RPCAddr, m.Addr), m.Tags.Port)
}

func (a *nomadAgent) checkServers(ctx context.Context) error {
	var gossip struct {
		ServerRegion string
		Members      []nomadMember
	}
	if err := a.ask(ctx, "agent/members", url.Values{}, "node:read", &gossip); err != nil {
		return err
	}
	region := cmp.Or(a.Region, gossip.ServerRegion)
	members := slices.DeleteFunc(gossip.Members, func(m nomadMember) bool { return m.Tags.Region != region })
	slices.SortFunc(members, func(a, b nomadMember) int { return strings.Compare(a.Name, b.Name) })
	alive := slices.DeleteFunc(slices.Clone(members), func(m nomadMember) bool { return m.Status != "alive" })
	if least := max(a.Servers, 1); len(alive) < least {
		return failf(NotReady, "%d of %d servers are alive in region %s", len(alive), least, region).withHint("nomad server members shows which are missing")
	}
	if a.Servers > 0 || a.PeersMatchRPC {
		if err := a.checkPeers(ctx, members); err != nil {
			return err
		}
	}
	if a.DialRPC {
		return a.dialRPC(ctx, alive)
	}
	return nil
}

func (a *nomadAgent) checkPeers(ctx context.Context, members []nomadMember) error {
	var peers []string
	if err := a.ask(ctx, "status/peers", url.Values{}, "", &peers); err != nil {
		return err
	}
	if least := max(a.Servers, 1); len(peers) < least {
		return failf(NotReady, "%d of %d servers are Raft peers", len(peers), least)
	}
	if !a.PeersMatchRPC {
		return nil
	}
	var advertised []string
	for _, member := range members {
		advertised = append(advertised, member.rpcAddress())
	}
	if strays := slices.DeleteFunc(peers, func(peer string) bool { return slices.Contains(advertised, peer) }); len(strays) > 0 {
		slices.Sort(strays)
		return failf(Mismatch, "status/peers gives %s, but the servers advertise RPC at %s", strays, advertised).
			withHint("clients before Nomad 1.5.1 that find servers through Consul dial the former; upgrade them, or list the RPC addresses in their server_join")
	}
	return nil
}

func (a *nomadAgent) dialRPC(ctx context.Context, servers []nomadMember) error {
	for _, server := range servers {
		conn, err := a.client.env.dial(ctx, "tcp", server.rpcAddress())
		if err != nil {
			return a.client.env.explain(err).about("the RPC address of server %s", server.Name).
				withHint("clients here cannot use that server; check its advertise.rpc, the address it listens on, and the route")
		}
		_ = conn.Close()
	}
	return nil
}
