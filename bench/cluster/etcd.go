//go:build etcd

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	winnowraft "github.com/winnow/winnow/contrib/raft"
)

// grpcSystems returns those whose clients are in this process, and use etcd's gRPC API.
func grpcSystems(etcd string) ([]system, error) {
	if etcd == "" {
		return nil, errors.New("name the etcd program with -etcd")
	}
	return []system{
		{"Winnow, behind gRPC", startServed},
		{"etcd", func(c *cluster, dir string) error { return startEtcd(c, dir, etcd) }},
	}, nil
}

// connect has a member's jobs go to addr, over one connection as with etcd's own client.
func connect(m *member, addr string) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return nil, err
	}
	kv := pb.NewKVClient(conn)
	m.close, m.run = conn.Close, client{
		put: func(ctx context.Context, key, value []byte) error {
			_, err := kv.Put(ctx, &pb.PutRequest{Key: key, Value: value})
			return err
		},
		get: func(ctx context.Context, key []byte) ([]byte, error) {
			resp, err := kv.Range(ctx, &pb.RangeRequest{Key: key})
			if len(resp.GetKvs()) == 0 {
				return nil, err
			}
			return resp.Kvs[0].Value, err
		},
	}.run
	return conn, nil
}

func startEtcd(c *cluster, dir, program string) error {
	addrs, err := freeAddrs(2 * nodes)
	if err != nil {
		return err
	}
	var initial []string
	for i, addr := range addrs[nodes:] {
		initial = append(initial, fmt.Sprintf("%d=http://%s", i, addr))
	}
	for i := range nodes {
		name, clients, peers := fmt.Sprint(i), "http://"+addrs[i], "http://"+addrs[nodes+i]
		m := &member{cmd: exec.Command(program, "--name", name, "--data-dir", filepath.Join(dir, name),
			"--listen-client-urls", clients, "--advertise-client-urls", clients,
			"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers,
			"--initial-cluster", strings.Join(initial, ","), "--logger", "zap", "--log-level", "error")}
		if err := m.cmd.Start(); err != nil {
			return err
		}
		c.members = append(c.members, m)
		conn, err := connect(m, addrs[i])
		if err != nil {
			return err
		}
		m.leads = func() (bool, error) {
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			defer cancel()
			status, err := pb.NewMaintenanceClient(conn).Status(ctx, new(pb.StatusRequest))
			return status.GetLeader() == status.GetHeader().GetMemberId(), err
		}
	}
	return nil
}

func freeAddrs(count int) (addrs []string, _ error) {
	for range count {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		addrs = append(addrs, l.Addr().String())
	}
	return addrs, nil
}

func startServed(c *cluster, dir string) error {
	children, err := startChildren(c, dir)
	for i := 0; i < len(children) && err == nil; i++ {
		var addr string
		if err = children[i].Call("Child.Serve", false, &addr); err == nil {
			_, err = connect(c.members[i], addr)
		}
	}
	return err
}

// Serve puts the node behind as much of etcd's API as the clients use.
func (c *Child) Serve(_ bool, addr *string) error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	*addr = l.Addr().String()
	server := grpc.NewServer()
	pb.RegisterKVServer(server, &kvServer{node: c.node})
	go server.Serve(l) //nolint:errcheck // the clients would fail
	return nil
}

type kvServer struct {
	pb.UnimplementedKVServer
	node *winnowraft.Node
}

func (s *kvServer) Put(ctx context.Context, req *pb.PutRequest) (*pb.PutResponse, error) {
	return new(pb.PutResponse), s.node.Put(ctx, req.Key, req.Value)
}

func (s *kvServer) Range(ctx context.Context, req *pb.RangeRequest) (*pb.RangeResponse, error) {
	value, err := s.node.Get(ctx, req.Key)
	return &pb.RangeResponse{Count: 1, Kvs: []*mvccpb.KeyValue{{Key: req.Key, Value: value}}}, err
}
