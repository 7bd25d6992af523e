// Command tenants is an HTTP service that keeps the users, sessions, counters and uploads of many
// tenants in one store, and backs it up every second.
//
//	go run ./examples/tenants -dir /tmp/tenants -backups /tmp/tenants-backups
//	acme=http://127.0.0.1:8080/tenants/acme
//	curl -X PUT $acme
//	curl -d name=Ada -d email=ada@example.com $acme/users
//	curl -d email=ada@example.com $acme/sessions
//	curl -X POST $acme/counters/visits
//	curl -T README.md $acme/uploads/
//	curl $acme/usage
//	curl -X DELETE $acme
//
// With -restore it first makes a lost directory again from the backups. It authenticates nobody, so
// keep it on loopback or behind a proxy that does.
//
// Read service.go for the stores and the backups, tenant.go and users.go for the data, usage.go for
// the consumer of the change feed, and http.go for the routes.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/winnow/winnow/backup"
)

func main() {
	dir := flag.String("dir", "tenants.db", "the directory of the stores")
	backups := flag.String("backups", "tenants.backups", "the directory of the backups, best on another disk")
	addr := flag.String("addr", "127.0.0.1:8080", "where to listen")
	restoring := flag.Bool("restore", false, "restore the latest backup into -dir first")
	flag.Parse()
	if err := run(*dir, backup.Dir(*backups), *addr, *restoring); err != nil {
		log.Fatal(err)
	}
}

func run(dir string, bucket backup.Bucket, addr string, restoring bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if restoring {
		if err := restore(ctx, dir, bucket); err != nil {
			return err
		}
	}
	s, err := start(dir, bucket, time.Now)
	if err != nil {
		return err
	}
	return errors.Join(s.serve(ctx, addr), s.close())
}

// serve answers requests until ctx ends or the service fails, and lets those in flight finish.
func (s *service) serve(ctx context.Context, addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	log.Printf("listening on http://%s/", listener.Addr())
	server := &http.Server{Handler: s.handler(), ReadTimeout: time.Minute, WriteTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-s.stopped:
	case <-ctx.Done():
	}
	return errors.Join(err, server.Shutdown(context.Background()))
}
