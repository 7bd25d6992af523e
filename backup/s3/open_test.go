package s3

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
)

// An environment has none of the user's settings. Its S3 server and metadata service are its own.
type environment struct {
	file   string
	signer atomic.Pointer[string] // the Authorization of the last request
	asked  atomic.Int32           // requests to the metadata service
}

func newEnvironment(t *testing.T) *environment {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	e := &environment{file: filepath.Join(t.TempDir(), "credentials")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metadata" {
			e.asked.Add(1)
			fmt.Fprint(w, `{"AccessKeyId":"of-role","SecretAccessKey":"s","Token":"t","Expiration":"2999-01-01T00:00:00Z"}`)
			return
		}
		e.signer.Store(new(r.Header.Get("Authorization")))
		fmt.Fprint(w, "<ListBucketResult></ListBucketResult>")
	}))
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_REGION", "here")
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", server.URL+"/metadata")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", e.file)
	t.Setenv("AWS_CONFIG_FILE", e.file+".config")
	return e
}

func (e *environment) wantKey(t *testing.T, o *Options, key string) {
	t.Helper()
	b, err := Open("s3://name/prefix", o)
	Must(t, err)
	if Must(t, ErrorOf(backup.List(t.Context(), b))); !strings.Contains(*e.signer.Load(), "Credential="+key+"/") {
		t.Errorf("signed as %q, want %s", *e.signer.Load(), key)
	}
}

func wantRefusal(t *testing.T, location string, o *Options, want string) {
	t.Helper()
	if _, err := Open(location, o); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want %q and no secret", err, want)
	}
}

func TestCredentialsComeFromTheUsualPlacesAndTheMetadataServiceOnlyIfAsked(t *testing.T) {
	e := newEnvironment(t)
	wantRefusal(t, "s3://name", nil, "no credentials")
	Must(t, os.WriteFile(e.file, []byte("[default]\naws_secret_access_key hunter2\n"), 0o600))
	wantRefusal(t, "s3://name", nil, "delimiter not found")

	const file = "\uFEFF[default]\r\naws_access_key_id = of-file\r\naws_secret_access_key=s\r\n\r\n[work]\r\naws_access_key_id=of-profile\r\naws_secret_access_key=s"
	Must(t, os.WriteFile(e.file, []byte(file), 0o600))
	e.wantKey(t, nil, "of-file")
	t.Setenv("AWS_PROFILE", "work")
	e.wantKey(t, nil, "of-profile")
	t.Setenv("AWS_PROFILE", "play")
	wantRefusal(t, "s3://name", nil, "play")

	t.Setenv("AWS_ACCESS_KEY_ID", "of-variable")
	wantRefusal(t, "s3://name", nil, "only one of")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "s")
	e.wantKey(t, nil, "of-variable")
	e.wantKey(t, &Options{AccessKey: "of-options", SecretKey: "s"}, "of-options")

	if e.asked.Load() != 0 {
		t.Error("the metadata service was asked")
	}
	e.wantKey(t, &Options{MachineRole: true}, "of-role")
}

func TestBadLocationsAndOptionsAreNamed(t *testing.T) {
	newEnvironment(t)
	for location, want := range map[string]string{
		"name/prefix": "s3://BUCKET/PREFIX", "s3://": "empty", "s3://key:hunter2@host/name": "no host or key",
		"s3://name/a/../b": "two dots", "s3://name//a": "is empty",
	} {
		wantRefusal(t, location, nil, want)
	}
	for _, endpoint := range []string{"127.0.0.1:9000", "http://127.0.0.1/name", "http://key:hunter2@127.0.0.1"} {
		wantRefusal(t, "s3://name", &Options{Endpoint: endpoint}, "https://HOST")
	}
	wantRefusal(t, "s3://name", &Options{SecretKey: "hunter2"}, "both")
}
