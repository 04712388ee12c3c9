package probes

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"strings"

	"github.com/nats-io/nats.go"
)

// jetStreamReply is the little that we need of JetStream's API. The library's
// own client would add more to the binary than the rest of this kind.
type jetStreamReply struct {
	Type  string `json:"type"`
	Error *struct {
		Code        int    `json:"code"`
		Description string `json:"description"`
	} `json:"error"`
	Cluster *struct {
		Leader string `json:"leader"`
	} `json:"cluster"`
}

func checkJetStream(ctx context.Context, conn *nats.Conn, streams []string) error {
	if _, err := askJetStream(ctx, conn, "INFO", "JetStream"); err != nil {
		return err
	}
	for _, stream := range streams {
		info, err := askJetStream(ctx, conn, "STREAM.INFO."+stream, "stream "+stream)
		if err != nil {
			return err
		}
		if info.Cluster != nil && info.Cluster.Leader == "" {
			return failf(NotReady, "stream %s has no leader", ownText(stream))
		}
	}
	return nil
}

func askJetStream(ctx context.Context, conn *nats.Conn, question, topic string) (reply jetStreamReply, err error) {
	const notFound = 404
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return reply, errors.Join(err, net.ErrClosed)
	}
	if err := conn.PublishRequest("$JS.API."+question, inbox.Subject, nil); err != nil {
		return reply, errors.Join(err, net.ErrClosed)
	}
	// Without this, a missing permission would look like a time-out.
	if err := natsRefusal(conn); err != nil {
		if refusal, ok := errors.AsType[*Failure](err); ok {
			// The inbox's name is new at every attempt, and would make each a new cause.
			if strings.Contains(conn.LastError().Error(), inbox.Subject) {
				refusal = failf(Auth, "the user may not subscribe to an inbox")
			}
			return reply, refusal.withHint("checking JetStream needs publish on $JS.API.> and subscribe on _INBOX.>")
		}
		return reply, err
	}
	message, err := inbox.NextMsgWithContext(ctx)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return reply, failf(NotReady, "JetStream is not enabled").withHint("switch it on at the server, and for this account")
	case err != nil && ctx.Err() != nil:
		return reply, failf(Timeout, "timed out: logged in, but %s does not answer", ownText(topic)).withHint("its cluster may have no quorum")
	case err != nil:
		return reply, errors.Join(err, net.ErrClosed)
	case json.Unmarshal(message.Data, &reply) != nil || (reply.Error == nil && !strings.HasPrefix(reply.Type, "io.nats.jetstream.")):
		return reply, failf(Protocol, "%s: the answer is not JetStream's: %s", ownText(topic), message.Data)
	case reply.Error != nil && reply.Error.Code == notFound:
		return reply, failf(Missing, "%s: %s", ownText(topic), reply.Error.Description)
	case reply.Error != nil:
		return reply, failf(NotReady, "%s: %s", ownText(topic), reply.Error.Description)
	}
	return reply, nil
}
