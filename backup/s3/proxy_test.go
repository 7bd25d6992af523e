package s3

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	. "github.com/winnow/winnow/internal/storetest"
)

// A fault is what the proxy does to one request.
type fault int

const (
	none        fault = iota
	unavailable       // answers 503
	unsupported       // answers 501
	dropRequest       // closes the connection, and the server sees nothing
	dropAnswer        // closes it once the server has done the work
	cutAnswer         // closes it half way through the answer
	stallAnswer       // falls silent half way through the answer
	delay
	flipRequest // changes a bit of the body
)

// A proxy stands between a bucket and the server that WINNOW_TEST_S3 names.
type proxy struct {
	server    string
	transport http.Transport

	mu     sync.Mutex
	choose func(*http.Request) fault
	seen   []string
}

func TestMain(m *testing.M) {
	minio.DefaultRetryUnit, minio.DefaultRetryCap = time.Millisecond, 20*time.Millisecond
	os.Exit(m.Run())
}

// newBucket returns an empty bucket behind a proxy, or skips the test if there is no server.
func newBucket(t *testing.T, secret string) (*bucket, *proxy) {
	server, ok := strings.CutPrefix(os.Getenv("WINNOW_TEST_S3"), "http://")
	if !ok {
		t.Skip("needs an S3 server: run it under .ci/with-s3")
	}
	p := &proxy{server: server}
	front := httptest.NewServer(p)
	t.Cleanup(p.transport.CloseIdleConnections)
	t.Cleanup(front.Close)
	o := Options{Endpoint: front.URL, Region: "us-east-1", AccessKey: "winnow", SecretKey: cmp.Or(secret, "winnow-secret")}
	b, err := open("s3://winnow-test/"+rand.Text()+"/a b+ü", o, 3*time.Second)
	Must(t, err)
	b.partSize, b.pageSize = 5<<20, 3
	if exists, _ := b.client.BucketExists(t.Context(), b.name); !exists && secret == "" {
		Must(t, b.client.MakeBucket(t.Context(), b.name, minio.MakeBucketOptions{}))
	}
	return b, p
}

// set chooses the faults from now on, and forgets the requests so far.
func (p *proxy) set(choose func(*http.Request) fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.choose, p.seen = choose, nil
}

// once strikes the first request that has text in its method or URL.
func (p *proxy) once(text string, f fault) {
	p.set(func(r *http.Request) (chosen fault) {
		if strings.Contains(describe(r), text) {
			chosen, f = f, none
		}
		return chosen
	})
}

func describe(r *http.Request) string {
	return r.Method + " " + r.URL.RawQuery + " " + r.Header.Get("Range")
}

// count returns how many requests had text in their method, query or range.
func (p *proxy) count(text string) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.seen {
		if strings.Contains(request, text) {
			n++
		}
	}
	return n
}

func (p *proxy) faultFor(r *http.Request) fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen = append(p.seen, describe(r)); p.choose == nil {
		return none
	}
	return p.choose(r)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f := p.faultFor(r)
	body, err := io.ReadAll(r.Body)
	switch {
	case err != nil || f == dropRequest:
		panic(http.ErrAbortHandler)
	case f == unavailable:
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case f == unsupported:
		w.WriteHeader(http.StatusNotImplemented)
		return
	case f == delay:
		time.Sleep(50 * time.Millisecond)
	case f == flipRequest:
		body[len(body)/2] ^= 1
	}
	out := r.Clone(r.Context()) // with the Host header that was signed
	out.URL.Scheme, out.URL.Host, out.RequestURI, out.Body = "http", p.server, "", http.NoBody
	if len(body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(body))
	}
	answer, err := p.transport.RoundTrip(out)
	if err == nil {
		defer answer.Body.Close()
		body, err = io.ReadAll(answer.Body)
	}
	if err != nil || f == dropAnswer {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.Header)
	w.WriteHeader(answer.StatusCode)
	if f != cutAnswer && f != stallAnswer {
		_, _ = w.Write(body)
		return
	}
	_, _ = w.Write(body[:len(body)/2])
	if _ = http.NewResponseController(w).Flush(); f == stallAnswer {
		<-r.Context().Done()
	}
	panic(http.ErrAbortHandler)
}
