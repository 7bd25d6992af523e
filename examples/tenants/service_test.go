package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
)

// A site is the service behind a server on loopback, with a clock that the test moves.
type site struct {
	*service
	t            *testing.T
	dir, backups string
	server       *httptest.Server
	elapsed      atomic.Int64
}

func newSite(t *testing.T, tenants ...string) *site {
	t.Parallel()
	s := &site{t: t, dir: t.TempDir(), backups: t.TempDir()}
	s.up()
	t.Cleanup(s.down)
	for _, name := range tenants {
		s.want(http.StatusOK, "PUT", name, "")
	}
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) up() {
	var err error
	s.service, err = start(s.dir, backup.Dir(s.backups), func() time.Time {
		return time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC).Add(time.Duration(s.elapsed.Load()))
	})
	s.must(err)
	s.server = httptest.NewServer(s.handler())
}

func (s *site) down() {
	s.server.Close()
	s.must(s.close())
}

// call is safe from any goroutine. The headers are pairs of name and value.
func (s *site) call(method, path, body string, headers ...string) (status int, header http.Header, content string) {
	r, _ := http.NewRequest(method, s.server.URL+"/tenants/"+path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	response, err := s.server.Client().Do(r)
	if err != nil {
		s.t.Error(err)
		return 0, nil, ""
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Error(err)
	}
	return response.StatusCode, response.Header, string(data)
}

func (s *site) want(status int, method, path, body string, headers ...string) string {
	s.t.Helper()
	got, _, content := s.call(method, path, body, headers...)
	if got != status {
		s.t.Errorf("%s %.60s gives %d %.200q, want %d", method, path, got, content, status)
	}
	return content
}

func fetch[T any](s *site, method, path, body string, headers ...string) (value T) {
	s.t.Helper()
	s.must(json.Unmarshal([]byte(s.want(http.StatusOK, method, path, body, headers...)), &value))
	return value
}

func form(name, email string) string { return url.Values{"name": {name}, "email": {email}}.Encode() }

// wantUsage waits until the consumer has come to the present.
func (s *site) wantUsage(tenant string, want usage) {
	s.t.Helper()
	for s.savedPosition() != s.db.Stats().Feed.Position {
		select {
		case <-s.stopped:
			s.t.Fatal(s.close())
		case <-time.After(time.Millisecond):
		}
	}
	if got := fetch[usage](s, "GET", tenant+"/usage", ""); got != want {
		s.t.Errorf("the usage of %s is %+v, want %+v", tenant, got, want)
	}
}

func (s *site) savedPosition() (p winnow.Position) {
	if text, err := s.usage.Get(key(positionKind)); !errors.Is(err, winnow.ErrNotFound) {
		s.must(errors.Join(err, p.UnmarshalText(text)))
	}
	return p
}

// noise does not compress, so it shows in any file that has it.
func noise(seed byte, size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return string(b)
}

func (s *site) filesWith(dir, text string) (names []string) {
	s.must(filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, []byte(text)) {
			names = append(names, path)
		}
		if errors.Is(err, fs.ErrNotExist) { // the store has just removed it
			return nil
		}
		return err
	}))
	return names
}

func TestAnAddressHasOneUserAndPagesListEachOnce(t *testing.T) {
	s := newSite(t, "acme", "other")
	var emails []string
	for i := range pageSize + 2 {
		emails = append(emails, fmt.Sprintf("%03d@example.com", i))
	}
	var added atomic.Int64
	var racers sync.WaitGroup
	for range 3 {
		racers.Go(func() {
			for _, email := range slices.Backward(emails) {
				if status, _, content := s.call("POST", "acme/users", form("Ada", email)); status == http.StatusOK {
					added.Add(1)
				} else if status != http.StatusConflict {
					t.Errorf("status %d: %s", status, content)
				}
			}
		})
	}
	racers.Wait()
	first := fetch[[]user](s, "GET", "acme/users", "")
	var listed []string
	for _, u := range append(first, fetch[[]user](s, "GET", "acme/users?after="+first[pageSize-1].Email, "")...) {
		listed = append(listed, u.Email)
	}
	if int(added.Load()) != len(emails) || !slices.Equal(listed, emails) {
		t.Errorf("%d were added, and the pages have %q", added.Load(), listed)
	}
	s.want(http.StatusNotFound, "DELETE", "other/users/"+first[0].ID, "")
	s.want(http.StatusOK, "DELETE", "acme/users/"+first[0].ID, "")
	s.wantUsage("acme", usage{Users: int64(len(emails) - 1)})
	s.want(http.StatusOK, "POST", "acme/users", form("Bea", first[0].Email))
	s.want(http.StatusOK, "POST", "other/users", form("Cy", first[0].Email))
}

func TestSessionsAndCountsExpire(t *testing.T) {
	s := newSite(t, "acme", "other")
	ada := fetch[user](s, "POST", "acme/users", form("Ada", "ada@example.com"))
	bearer := "Bearer " + fetch[string](s, "POST", "acme/sessions", "email=ada@example.com")
	s.want(http.StatusNotFound, "GET", "other/me", "", "Authorization", bearer)
	s.elapsed.Add(int64(sessionTime - time.Second))
	if got := fetch[user](s, "GET", "acme/me", "", "Authorization", bearer); got != ada {
		t.Errorf("the session is that of %+v", got)
	}
	s.elapsed.Add(int64(time.Second))
	s.want(http.StatusNotFound, "GET", "acme/me", "", "Authorization", bearer)

	var visitors sync.WaitGroup
	for range 20 {
		visitors.Go(func() { s.want(http.StatusOK, "POST", "acme/counters/visits", "") })
	}
	visitors.Wait()
	s.elapsed.Add(int64(24 * time.Hour))
	s.want(http.StatusOK, "POST", "acme/counters/visits", "")
	s.want(http.StatusOK, "POST", "acme/counters/visits2", "")
	for _, want := range [][]dayCount{{{"2030-02-01", 1}, {"2030-01-31", 20}}, {{"2030-02-01", 1}}, {}} {
		if got := fetch[[]dayCount](s, "GET", "acme/counters/visits", ""); !slices.Equal(got, want) {
			t.Errorf("the counts are %v, want %v", got, want)
		}
		s.elapsed.Add(int64(keepCounts - 24*time.Hour))
	}
}

func TestARestartResumesAndARestoreRecounts(t *testing.T) {
	s := newSite(t, "acme")
	ada, photo := fetch[user](s, "POST", "acme/users", form("Ada", "ada@example.com")), noise(1, 100<<10)
	bearer := "Bearer " + fetch[string](s, "POST", "acme/sessions", "email=ada@example.com")
	s.wantUsage("acme", usage{Users: 1})
	// Only a recount would remove this, and the upload comes while the workers are away.
	s.must(s.usage.Merge(key(totalsKind, "acme", userKind), encodeSum(1000)))
	s.stop()
	s.workers.Wait()
	s.want(http.StatusOK, "PUT", "acme/uploads/photo", photo)
	s.down()

	s.up()
	s.wantUsage("acme", usage{1001, int64(len(photo))})
	s.want(http.StatusOK, "POST", "acme/counters/visits", "")
	s.down()

	s.must(os.RemoveAll(filepath.Join(s.dir, "data")))
	s.must(restore(t.Context(), s.dir, s.bucket))
	s.up()
	s.want(http.StatusOK, "POST", "acme/users", form("Bea", "bea@example.com"))
	s.wantUsage("acme", usage{2, int64(len(photo))})
	s.want(http.StatusOK, "POST", "acme/counters/visits", "")
	if got := fetch[[]dayCount](s, "GET", "acme/counters/visits", ""); len(got) != 1 || got[0].Count != 2 {
		t.Errorf("the counts are %v", got)
	}
	if got := fetch[user](s, "GET", "acme/me", "", "Authorization", bearer); got != ada {
		t.Errorf("the session is that of %+v", got)
	}
	if s.want(http.StatusOK, "GET", "acme/uploads/photo", "") != photo {
		t.Error("the upload has changed")
	}
	s.down()

	s.dir = t.TempDir() // the restored store has been backed up in turn
	s.must(restore(t.Context(), s.dir, s.bucket))
	s.up()
	s.wantUsage("acme", usage{2, int64(len(photo))})
}

func TestADeletedTenantLeavesNoTrace(t *testing.T) {
	s := newSite(t, "acme", "other")
	secret := noise(2, 64)
	s.want(http.StatusOK, "PUT", "other/uploads/kept", "kept")
	s.want(http.StatusOK, "PUT", "acme/uploads/large", secret+noise(3, 100<<10))
	s.must(s.db.Flush())
	s.must(s.prune(t.Context(), keepBackups))
	s.want(http.StatusOK, "PUT", "acme/uploads/small", secret)
	if s.filesWith(s.dir, secret) == nil || s.filesWith(s.backups, secret) == nil {
		t.Fatal("the search does not find what is there")
	}

	s.want(http.StatusOK, "DELETE", "acme", "")
	s.want(http.StatusNotFound, "POST", "acme/counters/visits", "")
	if files := s.filesWith(s.dir, secret); files != nil {
		t.Errorf("the data is still in %q", files)
	}
	s.want(http.StatusOK, "PUT", "acme", "")
	s.want(http.StatusNotFound, "GET", "acme/uploads/small", "")
	s.wantUsage("acme", usage{})
	s.wantUsage("other", usage{UploadBytes: 4})

	// Pruning keeps the stream's last upload, so let there be a later one than the tenant's.
	for range 2 {
		s.want(http.StatusOK, "POST", "other/counters/visits", "")
		s.down()
		s.up()
	}
	s.wantUsage("other", usage{UploadBytes: 4})
	s.must(s.prune(t.Context(), 0))
	if files := s.filesWith(s.backups, secret); files != nil {
		t.Errorf("the data is still in %q", files)
	}
	s.must(backup.Verify(t.Context(), s.bucket))
}

func TestRequestsAreBoundedAndTextStaysText(t *testing.T) {
	s := newSite(t, "acme")
	s.want(http.StatusRequestEntityTooLarge, "PUT", "acme/uploads/big", strings.Repeat("x", maxUpload+1))
	s.want(http.StatusNotFound, "GET", "acme/uploads/big", "")
	s.want(http.StatusRequestEntityTooLarge, "POST", "acme/users", form(strings.Repeat("x", maxForm), "a@example.com"))
	for _, body := range []string{"name=Ada", "name=%zz&email=a", form("\xff", "a"), form("Ada", strings.Repeat("x", maxText+1))} {
		s.want(http.StatusBadRequest, "POST", "acme/users", body)
	}
	s.want(http.StatusBadRequest, "PUT", strings.Repeat("x", maxText+1), "")
	s.want(http.StatusNotFound, "GET", "absent/users", "")
	s.want(http.StatusForbidden, "DELETE", "acme", "", "Sec-Fetch-Site", "cross-site")

	const page = "<script>alert(1)</script>\x1b[2J\x00"
	s.want(http.StatusOK, "POST", "acme/users", form(page, page))
	if _, header, content := s.call("GET", "acme/users", ""); strings.ContainsAny(content, "<\x1b") || header.Get("Content-Type") != "application/json" {
		t.Errorf("the list is %q, with %v", content, header)
	}
	if users := fetch[[]user](s, "GET", "acme/users", ""); len(users) != 1 || users[0].Name != page {
		t.Errorf("the users are %q", users)
	}
	s.want(http.StatusOK, "PUT", "acme/uploads/page.html", page)
	s.want(http.StatusConflict, "PUT", "acme/uploads/page.html", "another")
	_, header, content := s.call("GET", "acme/uploads/page.html", "")
	if content != page || header.Get("Content-Type") != "application/octet-stream" || header.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("the upload is %q, with %v", content, header)
	}
}
