// Cluster measures three nodes of contrib/raft, each in a process of its own on loopback: durable
// writes, linearizable reads, the pause after the leader's death, and the cost of a snapshot.
//
// With the build tag etcd it measures etcd too. The tag keeps gRPC out of other builds.
//
//	go -C bench/cluster run -tags etcd . -etcd "$HOME/etcd/bin/etcd"
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

type settings struct {
	dir, etcd, rows       string
	clients, keys, rounds int
	duration              time.Duration
	snapshotMiB           int
}

func main() {
	if os.Getenv(childVariable) != "" {
		serveChild()
		return
	}
	var s settings
	flag.StringVar(&s.dir, "dir", "", "where to put the stores, on a real disk (default: the temporary directory)")
	flag.StringVar(&s.etcd, "etcd", "", "the etcd program; needs -tags etcd")
	flag.StringVar(&s.rows, "rows", "load,failover,snapshot", "what to measure")
	flag.IntVar(&s.clients, "clients", 64, "calls under way at once")
	flag.IntVar(&s.keys, "keys", 10_000, "keys in the cluster")
	flag.IntVar(&s.rounds, "rounds", 5, "samples of each figure")
	flag.DurationVar(&s.duration, "duration", 2*time.Second, "of one sample of load")
	flag.IntVar(&s.snapshotMiB, "snapshot", 1024, "MiB in the store whose snapshot is timed")
	flag.Parse()
	if err := run(os.Stdout, s); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, s settings) (err error) {
	if min(s.clients, s.keys, s.rounds, s.snapshotMiB) < 1 || s.duration <= 0 {
		return errors.New("every count, and the duration, must be above 0")
	}
	others, err := grpcSystems(s.etcd)
	if err != nil {
		return err
	}
	systems := append([]system{{"Winnow, embedded", startEmbedded}}, others...)
	if s.dir, err = os.MkdirTemp(s.dir, "cluster-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.dir)
	for row := range strings.SplitSeq(s.rows, ",") {
		switch row {
		case "load":
			err = measureLoad(out, s, systems)
		case "failover":
			err = measureFailover(out, s, systems)
		case "snapshot":
			err = measureSnapshot(out, s)
		default:
			err = fmt.Errorf("there is no row %q", row)
		}
		if err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	return nil
}

func median[T float64 | time.Duration](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}
