package vfs

import (
	"errors"
	"io"
)

// WriteSynced makes a new file out of what write gives, and makes its content durable. After an
// error the file is the caller's to remove.
func WriteSynced(fsys FS, name string, write func(io.Writer) error) error {
	file, err := fsys.Create(name)
	if err != nil {
		return err
	}
	if err = write(&appender{file: file}); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// An appender starts the disk on what it has written, so that the sync has little left to do.
type appender struct {
	file         File
	end, started int64
}

func (a *appender) Write(p []byte) (int, error) {
	const stride = 4 << 20
	n, err := a.file.WriteAt(p, a.end)
	if a.end += int64(n); a.end-a.started >= stride {
		a.file.StartSync(a.started, a.end-a.started)
		a.started = a.end
	}
	return n, err
}
