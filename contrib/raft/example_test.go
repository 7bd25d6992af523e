package winnowraft_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"github.com/winnow/winnow"
	winnowraft "github.com/winnow/winnow/contrib/raft"
)

// newConfig returns a new directory and a free port.
func newConfig() winnowraft.Config {
	dir, err := os.MkdirTemp("", "node")
	check(err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	return winnowraft.Config{Dir: dir, Addr: l.Addr().String(), Listener: l}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A lease has one holder, who writes only while it lasts.
func ExampleNode_Update() {
	ctx, config := context.Background(), newConfig()
	defer os.RemoveAll(config.Dir)
	config.Peers = []string{config.Addr}
	node, err := winnowraft.Open(config)
	check(err)
	defer node.Close()

	lease := []byte("lease")
	for _, who := range []string{"Ada", "Bob"} {
		took, err := node.PutIfAbsent(ctx, lease, []byte(who), winnow.WithTTL(time.Hour))
		check(err)
		err = node.Update(ctx, func(txn *winnowraft.Txn) error {
			if holder, err := txn.Get(lease); err != nil {
				return err
			} else if string(holder) != who {
				return fmt.Errorf("%s has the lease", holder)
			}
			return txn.Put([]byte("report"), []byte("by "+who))
		})
		fmt.Println(who, took, err)
	}
	// Output:
	// Ada true <nil>
	// Bob false Ada has the lease
}

// A store becomes a cluster of one, which others join.
func ExampleSeed() {
	ctx := context.Background()
	db, err := winnow.Open("", &winnow.Options{InMemory: true})
	check(err)
	defer db.Close()
	check(db.Put([]byte("user/1"), []byte("Ada")))

	a, b := newConfig(), newConfig()
	defer os.RemoveAll(a.Dir)
	defer os.RemoveAll(b.Dir)
	check(winnowraft.Seed(ctx, a, db))
	first, err := winnowraft.Open(a)
	check(err)
	defer first.Close()

	second, err := winnowraft.Open(b)
	check(err)
	defer second.Close()
	check(second.Join(ctx, a.Addr))
	name, err := second.Get(ctx, []byte("user/1"))
	fmt.Printf("%s %v\n", name, err)
	// Output: Ada <nil>
}
