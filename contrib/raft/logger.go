package winnowraft

import (
	"context"
	"io"
	"log/slog"

	"github.com/hashicorp/go-hclog"
)

// raftLogger passes on what Raft logs. Its errors are routine while a peer is down, so they are warnings here.
func raftLogger(to *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(logSink{to})
	return logger
}

type logSink struct{ to *slog.Logger }

func (s logSink) Accept(_ string, level hclog.Level, msg string, args ...any) {
	as := slog.LevelDebug
	if level >= hclog.Error {
		as = slog.LevelWarn
	} else if level >= hclog.Info {
		as = slog.LevelInfo
	}
	s.to.Log(context.Background(), as, "raft: "+msg, args...)
}
