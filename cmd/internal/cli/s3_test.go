//go:build !wasm

package cli

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/rogpeppe/go-internal/testscript"
)

func TestS3Script(t *testing.T) {
	server, ok := strings.CutPrefix(os.Getenv("WINNOW_TEST_S3"), "http://")
	if !ok {
		t.Skip("needs an S3 server: run it under .ci/with-s3")
	}
	name := "cli-" + strconv.FormatInt(time.Now().UnixNano(), 36)
	client, err := minio.New(server, &minio.Options{Creds: credentials.NewStaticV4("winnow", "winnow-secret", "")})
	if err == nil {
		err = client.MakeBucket(t.Context(), name, minio.MakeBucketOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/s3",
		Setup: func(env *testscript.Env) error {
			env.Setenv("AWS_ENDPOINT_URL", "http://"+server)
			env.Setenv("PLACE", "s3://"+name+"/prefix")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": statusCmd, "fill": fillCmd},
	})
}
