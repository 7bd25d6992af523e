// Command shortener is a link shortener.
//
//	go run ./examples/shortener -dir /tmp/links
//	curl -d url=https://go.dev/doc http://127.0.0.1:8080/
//	curl -i http://127.0.0.1:8080/CODE
//
// Codes are random, and PutIfAbsent settles who gets one, so handlers share no lock and no
// counter. Crawlers and typos ask for codes that do not exist: the tables' filters answer
// about 99% of those from memory.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"time"

	"github.com/winnow/winnow"
)

const (
	codeLength  = 7 // 35 bits
	maxAttempts = 20
	maxBody     = 8 << 10
)

type shortener struct {
	db      *winnow.DB
	newCode func() string
}

func open(dir string) (*shortener, error) {
	db, err := winnow.Open(dir, &winnow.Options{
		Sync:   true,                              // a code that was handed out survives a power loss
		Filter: winnow.FilterOptions{Keyed: true}, // strangers choose what is looked up
	})
	if err != nil {
		return nil, err
	}
	return &shortener{db, func() string { return rand.Text()[:codeLength] }}, nil
}

// shorten stores target under a code that nobody else has.
func (s *shortener) shorten(target string) (string, error) {
	for range maxAttempts {
		code := s.newCode()
		if stored, err := s.db.PutIfAbsent([]byte(code), []byte(target)); stored || err != nil {
			return code, err
		}
	}
	return "", errors.New("nearly all codes are taken")
}

func (s *shortener) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{$}", s.create)
	mux.HandleFunc("GET /{code}", s.follow)
	return http.MaxBytesHandler(mux, maxBody)
}

func (s *shortener) create(w http.ResponseWriter, r *http.Request) {
	target, err := url.Parse(r.PostFormValue("url"))
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		http.Error(w, "url must be an http or https address of under 8 KiB", http.StatusBadRequest)
		return
	}
	code, err := s.shorten(target.String())
	if err != nil {
		fail(w, err)
		return
	}
	w.WriteHeader(http.StatusCreated)
	fmt.Fprintln(w, code)
}

func (s *shortener) follow(w http.ResponseWriter, r *http.Request) {
	switch target, err := s.db.Get([]byte(r.PathValue("code"))); {
	case errors.Is(err, winnow.ErrNotFound), errors.Is(err, winnow.ErrTooLarge):
		http.NotFound(w, r)
	case err != nil:
		fail(w, err)
	default:
		http.Redirect(w, r, string(target), http.StatusFound)
	}
}

func fail(w http.ResponseWriter, err error) {
	log.Print(err)
	http.Error(w, "the store failed", http.StatusInternalServerError)
}

// serve answers requests until ctx ends, and lets those in flight finish.
func (s *shortener) serve(ctx context.Context, addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	log.Printf("listening on http://%s/", listener.Addr())
	server := &http.Server{Handler: s.handler(), ReadTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.Background())
	}
}

func run(dir, addr string) error {
	s, err := open(dir)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return errors.Join(s.serve(ctx, addr), s.db.Close())
}

func main() {
	dir := flag.String("dir", "links.db", "the store's directory")
	addr := flag.String("addr", "127.0.0.1:8080", "where to listen")
	flag.Parse()
	if err := run(*dir, *addr); err != nil {
		log.Fatal(err)
	}
}
