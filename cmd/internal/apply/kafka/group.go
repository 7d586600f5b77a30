package kafka

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// assignment is what the group last told this process. It never changes.
type assignment struct {
	topics  []string // sorted
	members []string // the tokens of all processes in the group
	// failure is why the process is not in the group, if it has tried.
	failure error
}

// group is this process's membership. It is its own [kgo.GroupBalancer], for two reasons. A table's partitions
// must be merged by one process, so it hands out whole topics. And the client must not fetch, so it tells it of none.
//
// A rebalance does not wait for anything to be committed: the locks on the target see to the handover.
type group struct {
	client  *kgo.Client
	token   string
	current atomic.Pointer[assignment]
}

// heartbeats is how many fit in a session timeout.
const heartbeats = 10

func joinGroup(o Options, name string) (*group, error) {
	g := &group{token: rand.Text()}
	g.current.Store(&assignment{})
	client, err := o.Cluster.newClient(
		kgo.ConsumerGroup(name), kgo.Balancers(g), kgo.WithHooks(g), kgo.DisableAutoCommit(),
		kgo.ConsumeRegex(), kgo.ConsumeTopics(o.Topics.String()),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.MetadataMaxAge(listPause),
		kgo.SessionTimeout(o.SessionTimeout), kgo.RebalanceTimeout(o.SessionTimeout),
		kgo.HeartbeatInterval(o.SessionTimeout/heartbeats),
	)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrKafka, err)
	}
	g.client = client
	return g, nil
}

// leave lets the others take over at once. It may be called on nil.
func (g *group) leave() {
	if g == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if g.client.LeaveGroupContext(ctx) == nil { // Otherwise closing would wait for a cluster that is gone.
		g.client.Close()
	}
}

// OnGroupManageError gives up all topics, since others may have them by now. The client joins again by itself.
func (g *group) OnGroupManageError(err error) { g.current.Store(&assignment{failure: err}) }

// refusal returns the failure if only a person can mend it.
func (a *assignment) refusal() error {
	for _, cause := range []error{
		kerr.GroupAuthorizationFailed, kerr.InconsistentGroupProtocol, kerr.InvalidSessionTimeout, kerr.InvalidGroupID,
	} {
		if errors.Is(a.failure, cause) {
			return fmt.Errorf("%w: joining the consumer group: %w; check --kafka-group and --kafka-session-timeout",
				ErrKafka, a.failure)
		}
	}
	return nil
}

func (*group) ProtocolName() string { return "tableroute-topics-1" }
func (*group) IsCooperative() bool  { return false }

func (g *group) JoinGroupMetadata(topics []string, _ map[string][]int32, _ int32) []byte {
	metadata := kmsg.NewConsumerMemberMetadata()
	metadata.Topics, metadata.UserData = topics, []byte(g.token)
	return metadata.AppendTo(nil)
}

func (g *group) ParseSyncAssignment(encoded []byte) (map[string][]int32, error) {
	var given kmsg.ConsumerMemberAssignment
	if err := given.ReadFrom(encoded); err != nil {
		return nil, err
	}
	next := &assignment{members: strings.Fields(string(given.UserData))}
	for _, topic := range given.Topics {
		next.topics = append(next.topics, topic.Topic)
	}
	g.current.Store(next)
	return map[string][]int32{}, nil
}

func (g *group) MemberBalancer(
	members []kmsg.JoinGroupResponseMember,
) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, err := kgo.NewConsumerBalancer(g, members)
	if err != nil {
		return nil, nil, err
	}
	return balancer, balancer.MemberTopics(), nil
}

// Balance gives each topic to the member that has the fewest, among those that ask for it.
func (*group) Balance(b *kgo.ConsumerBalancer, partitions map[string]int32) kgo.IntoSyncAssignment {
	var p plan
	b.EachMember(func(member *kmsg.JoinGroupResponseMember, metadata *kmsg.ConsumerMemberMetadata) {
		p = append(p, &share{member: member.MemberID, metadata: metadata})
	})
	for _, topic := range slices.Sorted(maps.Keys(partitions)) {
		declines := func(s *share) bool { return !slices.Contains(s.metadata.Topics, topic) }
		askers := slices.DeleteFunc(slices.Clone(p), declines)
		if len(askers) == 0 {
			continue
		}
		s := slices.MinFunc(askers, func(a, b *share) int { return cmp.Compare(len(a.topics), len(b.topics)) })
		whole := kmsg.ConsumerMemberAssignmentTopic{Topic: topic}
		for number := range partitions[topic] {
			whole.Partitions = append(whole.Partitions, number)
		}
		s.topics = append(s.topics, whole)
	}
	return p
}

type plan []*share

type share struct {
	member   string
	metadata *kmsg.ConsumerMemberMetadata
	topics   []kmsg.ConsumerMemberAssignmentTopic
}

func (p plan) IntoSyncAssignment() (all []kmsg.SyncGroupRequestGroupAssignment) {
	var tokens [][]byte
	for _, s := range p {
		tokens = append(tokens, s.metadata.UserData)
	}
	for _, s := range p {
		given := kmsg.ConsumerMemberAssignment{Topics: s.topics, UserData: bytes.Join(tokens, []byte(" "))}
		encoded := given.AppendTo(nil)
		all = append(all, kmsg.SyncGroupRequestGroupAssignment{MemberID: s.member, MemberAssignment: encoded})
	}
	return all
}
