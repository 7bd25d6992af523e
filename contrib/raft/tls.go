package winnowraft

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
)

func (c *Config) checkSecurity() error {
	switch t := c.TLS; {
	case t == nil:
	case c.InsecurePlaintext:
		return errors.New("Config.InsecurePlaintext: set either it or TLS")
	case t.RootCAs == nil:
		return errors.New("Config.TLS: it has no RootCAs, and those of the system would admit strangers")
	case t.InsecureSkipVerify:
		return errors.New("Config.TLS: with InsecureSkipVerify a peer would not prove who it is")
	case len(t.Certificates) == 0 && (t.GetCertificate == nil || t.GetClientCertificate == nil):
		return errors.New("Config.TLS: it has no Certificates, nor both GetCertificate and GetClientCertificate")
	}
	if c.Listener != nil {
		if err := c.checkPlaintext(c.Listener.Addr().String()); err != nil {
			return fmt.Errorf("Config.Listener: %w", err)
		}
	}
	return nil
}

func (c *Config) checkPlaintext(addr string) error {
	host, _, _ := net.SplitHostPort(addr)
	if c.TLS != nil || c.InsecurePlaintext || host == "localhost" || net.ParseIP(host).IsLoopback() {
		return nil
	}
	return fmt.Errorf("%s is beyond loopback, which takes Config.TLS, or else Config.InsecurePlaintext", addr)
}

func (c *Config) mutualTLS() *tls.Config {
	t := c.TLS.Clone()
	t.MinVersion = max(t.MinVersion, tls.VersionTLS13)
	t.ClientAuth, t.ClientCAs = tls.RequireAndVerifyClientCert, cmp.Or(t.ClientCAs, t.RootCAs)
	t.SessionTicketsDisabled = true
	return t
}

// secureClient returns raw, which was dialled to addr, under TLS if the node has that.
func (c *Config) secureClient(ctx context.Context, raw net.Conn, addr string) (net.Conn, error) {
	if c.TLS == nil {
		return raw, nil
	}
	t := c.mutualTLS()
	host, _, _ := net.SplitHostPort(addr)
	t.ServerName = cmp.Or(t.ServerName, host)
	return verified(ctx, tls.Client(raw, t))
}

// secureServer is secureClient for a connection that was accepted.
func (c *Config) secureServer(ctx context.Context, raw net.Conn) (net.Conn, error) {
	if c.TLS == nil {
		return raw, nil
	}
	return verified(ctx, tls.Server(raw, c.mutualTLS()))
}

func verified(ctx context.Context, c *tls.Conn) (net.Conn, error) {
	if err := c.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	// GetConfigForClient can replace the settings of mutualTLS.
	if len(c.ConnectionState().VerifiedChains) == 0 {
		return nil, errors.New("the peer has no verified certificate")
	}
	return c, nil
}
