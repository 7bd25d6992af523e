package winnowraft

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/big"
	random "math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// newTLS returns the settings of a cluster on loopback, whose one certificate is its own authority.
func newTLS(t *testing.T) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(cert)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
}

func TestOnlyANodeWithTheClustersCertificateJoins(t *testing.T) {
	ours, theirs := newTLS(t), newTLS(t)
	g := newGroup(t, 2, func(c *Config) { c.TLS = ours })
	a := g.peers[0]
	g.put(a, "k", "1")
	for _, settings := range []*tls.Config{
		nil,
		{RootCAs: ours.RootCAs, Certificates: theirs.Certificates},
		{RootCAs: theirs.RootCAs, Certificates: ours.Certificates},
	} {
		stranger := g.add()
		stranger.config.TLS = settings
		stranger.open()
		before := a.Stats().Refused
		eventually(t, func() error {
			if stranger.Join(g.briefly(), a.config.Addr) == nil {
				t.Fatal("a stranger has joined")
			} else if a.Stats().Refused == before {
				return errors.New("no connection was refused")
			}
			return nil
		})
	}
	c := g.add().open()
	must(t, c.Join(g.ctx, a.config.Addr))
	g.wantVoters(a, g.peers[1], c)
	g.want(c, "", "k=1")
}

// These are only checked, so nothing listens on or connects to the addresses.
func TestConfigsThatAreRefused(t *testing.T) {
	const local, remote = "127.0.0.1:7000", "node.invalid:7000"
	secure := newTLS(t)
	for text, cfg := range map[string]Config{
		"Addr: " + remote + " is beyond loopback":  {Addr: remote},
		"Peers: " + remote + " is beyond loopback": {Addr: local, Peers: []string{local, remote}},
		"no one host":        {Addr: ":7000", InsecurePlaintext: true},
		"lacks this node's":  {Addr: local, Peers: []string{"127.0.0.1:7001"}},
		"twice":              {Addr: local, Peers: []string{local, local}},
		"no RootCAs":         {Addr: remote, TLS: &tls.Config{Certificates: secure.Certificates}},
		"no Certificates":    {Addr: remote, TLS: &tls.Config{RootCAs: secure.RootCAs}},
		"InsecureSkipVerify": {Addr: remote, TLS: &tls.Config{RootCAs: secure.RootCAs, InsecureSkipVerify: true}},
		"ElectionTimeout":    {Addr: local, ElectionTimeout: 500},
	} {
		cfg.Dir = "node"
		wantText(t, cfg.check(), text)
	}
	must(t, (&Config{Dir: "node", Addr: remote, TLS: secure}).check())
	must(t, (&Config{Dir: "node", Addr: remote, InsecurePlaintext: true}).check())
}

func TestAStrangersBytesOrSilenceOnlyEndTheConnection(t *testing.T) {
	g := newGroup(t, 1, nil)
	p := g.peers[0]
	g.put(p, "k", "1")
	noise := make([]byte, 4096)
	_, _ = random.NewChaCha8([32]byte{}).Read(noise)
	inputs := [][]byte{nil, noise, []byte("GET / HTTP/1.1\r\n\r\n"), {0, 0, 0, 9, 0, 0, 0, 0, byte(callHello)}, make([]byte, 64)}
	var conns []net.Conn
	for _, input := range inputs {
		conn, err := net.Dial("tcp", p.config.Addr)
		must(t, err)
		defer conn.Close()
		_, _ = conn.Write(input)
		conns = append(conns, conn)
	}
	for i, conn := range conns {
		must(t, conn.SetReadDeadline(time.Now().Add(2*time.Minute)))
		if reply, err := io.ReadAll(conn); len(reply) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("input %d got %q, %v", i, reply, err)
		}
	}
	wantEqual(t, "refused connections", p.Stats().Refused, int64(len(inputs)))
	g.want(p, "", "k=1")
}

func TestAPeersMalformedCallsAreRefused(t *testing.T) {
	g := newGroup(t, 2, nil)
	g.put(g.peers[0], "k", "1")
	leader, followers := g.roles(g.peers[0])
	to := raft.Server{Address: raft.ServerAddress(leader.config.Addr)}
	for kind := callAppend; kind <= replyLost+1; kind++ {
		if _, err := followers[0].network.call(g.ctx, to, kind, []byte{0xff}); err == nil && kind != callTerm && kind != callMembers {
			t.Errorf("a malformed call of kind %d was taken", kind)
		}
	}
	if _, err := followers[0].network.call(g.ctx, to, callTerm, make([]byte, maxFrameSize+1)); err == nil {
		t.Error("a message past the limit was taken")
	}
	g.want(leader, "", "k=1")
}

func FuzzMessages(f *testing.F) {
	var b Batch
	b.Put([]byte("k"), []byte("v"))
	entry := encodeEntry(1, 1, appendBytes(appendProposalHead(nil, []byte("s"), 1), append([]byte{0}, b.steps...)))
	members := raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "b"}}})
	f.Add(entry)
	f.Add(hello{from: soleIdentity()}.encode())
	f.Add(encodeAppend(&raft.AppendEntriesRequest{Entries: []*raft.Log{{Data: entry}, {Type: raft.LogConfiguration, Data: members}}}))
	f.Add(encodeInstall(&raft.InstallSnapshotRequest{Configuration: members}, 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decodeEntry(data)
		_, _ = decodeHello(data)
		_, _ = decodeVote(data)
		_, _ = decodeInstall(data)
		_, _ = decodeMembers(data)
		if req, err := decodeAppend(data); err == nil {
			again, err := decodeAppend(encodeAppend(req))
			must(t, err)
			wantEqual(t, "entries after a round trip", len(again.Entries), len(req.Entries))
		}
	})
}
