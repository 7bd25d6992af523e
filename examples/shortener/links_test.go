package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func newShortener(t *testing.T) *shortener {
	t.Helper()
	s, err := open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.db.Close() })
	return s
}

func post(s *shortener, target string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("url="+url.QueryEscape(target)))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	w := httptest.NewRecorder()
	s.handler().ServeHTTP(w, r)
	return w
}

func get(h http.Handler, code string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/"+strings.TrimSpace(code), nil))
	return w
}

func TestCollidingCodesKeepEveryLink(t *testing.T) {
	s := newShortener(t)
	var drawn atomic.Int64
	s.newCode = func() string { return fmt.Sprint("c", drawn.Add(1)/3) } // each comes up three times
	var wg sync.WaitGroup
	codes := make([]string, 12)
	for i := range codes {
		wg.Go(func() { codes[i] = post(s, fmt.Sprint("https://example.com/", i)).Body.String() })
	}
	wg.Wait()
	for i, code := range codes {
		w := get(s.handler(), code)
		if got, want := w.Header().Get("Location"), fmt.Sprint("https://example.com/", i); w.Code != http.StatusFound || got != want {
			t.Errorf("code %q gives %d to %q, want a redirect to %q", code, w.Code, got, want)
		}
	}
}

func TestRunningOutOfCodesIsAnError(t *testing.T) {
	s := newShortener(t)
	s.newCode = func() string { return "only" }
	for i, wantErr := range []bool{false, true} {
		if _, err := s.shorten("https://example.com/"); (err != nil) != wantErr {
			t.Errorf("link %d: error = %v", i, err)
		}
	}
}

func TestOnlyWebAddressesAreTaken(t *testing.T) {
	s := newShortener(t)
	for _, target := range []string{"", "example.com", "javascript:alert(1)", "ftp://example.com", "https://example.com/" + strings.Repeat("x", maxBody)} {
		if w := post(s, target); w.Code != http.StatusBadRequest {
			t.Errorf("%.30q gives status %d", target, w.Code)
		}
	}
}

func TestUnknownCodesRarelyReadATable(t *testing.T) {
	const (
		links   = 10_000
		lookups = 10_000
	)
	s := newShortener(t)
	loader := s.db.NewLoader()
	for range links {
		if err := loader.Put([]byte(s.newCode()), []byte("https://example.com/")); err != nil {
			t.Fatal(err)
		}
	}
	if err := loader.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	h := s.handler()
	for range lookups {
		if w := get(h, s.newCode()+"x"); w.Code != http.StatusNotFound {
			t.Fatalf("an unknown code gives status %d", w.Code)
		}
	}
	if stats := s.db.Stats(); stats.BlocksRead > lookups*2/100 || stats.Filter.Skips < lookups*97/100 {
		t.Errorf("%d lookups read %d blocks, and filters answered %d", lookups, stats.BlocksRead, stats.Filter.Skips)
	}
}
