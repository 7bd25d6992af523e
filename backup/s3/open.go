package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/winnow/winnow/backup"
)

// Options say where the server is, and how to sign in. The zero value takes all from the environment.
type Options struct {
	// Endpoint is a URL such as https://storage.example.com:9000. The default is AWS_ENDPOINT_URL_S3,
	// AWS_ENDPOINT_URL, or else Amazon's.
	Endpoint string
	// Region defaults to AWS_REGION or AWS_DEFAULT_REGION. Without one, the server is asked.
	Region string
	// AccessKey and SecretKey default to AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, with
	// AWS_SESSION_TOKEN, or else to the profile AWS_PROFILE in ~/.aws/credentials and ~/.aws/config.
	AccessKey, SecretKey string
	// MachineRole takes the credentials from the role of the machine, container or pod instead, by
	// asking the cloud's metadata service. Nothing else does so.
	MachineRole bool
}

// Open returns the bucket at a location such as s3://name/prefix. The S3 bucket must exist. Open
// sends it no request, so a wrong name or key shows at the first use.
func Open(location string, o *Options) (backup.Bucket, error) {
	b, err := open(location, *cmp.Or(o, new(Options)), time.Minute)
	if err != nil {
		return nil, fmt.Errorf("winnow: %w", err)
	}
	return b, nil
}

func open(location string, o Options, patience time.Duration) (*bucket, error) {
	b, err := parseLocation(location)
	if err != nil {
		return nil, err
	}
	endpoint, err := parseEndpoint(cmp.Or(o.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil {
		return nil, err
	}
	creds, err := o.credentials()
	if err != nil {
		return nil, err
	}
	secure := endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn, patience}, nil
	}
	b.partSize = defaultPartSize
	b.client, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds: creds, Secure: secure, Transport: transport,
		Region: cmp.Or(o.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
	})
	return b, err
}

// parseLocation takes the prefix as it is written, as Amazon's tools do. Its errors do not repeat
// a location that may have a secret in it.
func parseLocation(location string) (*bucket, error) {
	rest, ok := strings.CutPrefix(location, "s3://")
	name, prefix, _ := strings.Cut(rest, "/")
	if strings.ContainsAny(name, ":@") && ok {
		return nil, errors.New("s3://BUCKET/PREFIX takes no host or key: set AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	} else if !ok {
		return nil, errors.New("the location does not have the form s3://BUCKET/PREFIX")
	}
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, fmt.Errorf("%q: %w", location, err)
	}
	if prefix = strings.TrimRight(prefix, "/"); prefix == "" {
		return &bucket{name: name}, nil
	}
	if !fs.ValidPath(prefix) || prefix == "." {
		return nil, fmt.Errorf("%q: a part of the prefix is empty, a dot or two dots, or is not UTF-8", location)
	}
	return &bucket{name: name, prefix: prefix + "/"}, nil
}

func parseEndpoint(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return nil, errors.New("the S3 endpoint must be https://HOST or http://HOST, with at most a port")
	}
	return u, nil
}

// credentials never falls back on anonymous requests, whose refusal would hide the cause.
func (o Options) credentials() (*credentials.Credentials, error) {
	switch given := o.AccessKey != "" || o.SecretKey != ""; {
	case given && (o.AccessKey == "" || o.SecretKey == "" || o.MachineRole):
		return nil, errors.New("give both AccessKey and SecretKey, or MachineRole, or none of them")
	case given:
		return credentials.NewStaticV4(o.AccessKey, o.SecretKey, ""), nil
	case o.MachineRole:
		return credentials.NewIAM(""), nil
	}
	env := credentials.NewEnvAWS()
	if v, _ := env.GetWithContext(nil); v.AccessKeyID != "" && v.SecretAccessKey != "" {
		return env, nil
	} else if v.AccessKeyID != "" || v.SecretAccessKey != "" {
		return nil, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set")
	}
	file := credentials.NewFileAWSCredentials("", "")
	v, err := file.GetWithContext(nil)
	if err == nil && v.AccessKeyID == "" {
		err = errors.New("the profile has no aws_access_key_id")
	}
	if err != nil {
		// The parser's message quotes the line that it cannot read, which may be the secret.
		why, _, _ := strings.Cut(err.Error(), ": ")
		if _, ok := errors.AsType[*fs.PathError](err); ok {
			why = err.Error()
		}
		return nil, fmt.Errorf("no credentials for S3 in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, nor in the AWS credentials file (%s)", why)
	}
	return file, nil
}
