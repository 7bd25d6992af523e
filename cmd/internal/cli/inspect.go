package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// An inspector prints one file of a store.
type inspector struct {
	out   *output
	hex   hexFlag
	all   bool
	limit int64 // of the lines in each listing

	path  string
	size  int64
	keys  *crypt.Keyring    // of the store that the file is in
	names map[uint32]string // of the keyspaces that are known, by number
}

func (a *app) inspectCommand() *cobra.Command {
	in := inspector{out: a.stdout}
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show the layout and content of a table, blob file, log or manifest",
		Long: `Show the layout and content of one file of a store: a table (.sst) with its
filter, a log (.log) or the MANIFEST. The whole file is verified. If it is
damaged, what can be read is shown and the exit status is 2. The values of a
blob file (.blob) are found and verified through the tables beside it.`,
		Example: `  winnow inspect ./store/MANIFEST
  winnow inspect ./store/000012.sst --all | less`,
		RunE: func(cmd *cobra.Command, args []string) error { return in.run(cmd.Context(), args[0], a.key) },
	}
	cmd.Flags().BoolVarP(&in.all, "all", "a", false, "list every block and entry, with whole keys and values")
	in.hex.add(cmd)
	return cmd
}

func (in *inspector) run(ctx context.Context, path string, key []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		if in.keys, err = keysBeside(path, key); err != nil {
			return err
		}
	}
	in.path = path
	in.names = make(map[uint32]string)
	in.size = info.Size()
	in.limit = 20
	if in.all {
		in.limit = math.MaxInt64
	}
	switch name := filepath.Base(path); {
	case info.IsDir():
		return fmt.Errorf("%s is a directory; name a file in it, or use stats", path)
	case !info.Mode().IsRegular():
	case name == manifest.ReserveName:
		return fmt.Errorf("%s has no data: it keeps room for deletions on a full disk", path)
	case name == manifest.EnvelopeName:
		return fmt.Errorf("%s has no data: it is a spare of the encrypted key in the %s", path, manifest.FileName)
	case strings.Contains(name, manifest.TableExt):
		return in.table(ctx)
	case strings.Contains(name, manifest.BlobExt):
		return in.blobFile(ctx)
	case strings.Contains(name, manifest.LogExt), strings.Contains(name, manifest.PastLogExt):
		return in.log(ctx)
	case strings.Contains(name, manifest.FileName):
		return in.manifest(ctx)
	}
	return fmt.Errorf("%s is not a table (%s), a blob file (%s), a log (%s, %s) or a %s",
		path, manifest.TableExt, manifest.BlobExt, manifest.LogExt, manifest.PastLogExt, manifest.FileName)
}

// keysBeside returns the keys of the store that a file is in, or nil if key is.
func keysBeside(path string, key []byte) (*crypt.Keyring, error) {
	user, err := crypt.NewKey(key)
	if err != nil {
		return nil, err
	}
	keys, err := manifest.UnlockDamaged(vfs.OS, filepath.Dir(path), user)
	if errors.Is(err, base.ErrCorrupt) {
		err = withHint(err, "An encrypted file is read with the "+manifest.FileName+" or "+manifest.EnvelopeName+" beside it.")
	}
	return keys, err
}

func (in *inspector) title(kind string) {
	in.out.printf("%s %s, %s\n", kind, in.path, byteSize(in.size))
}

// omitted closes a listing of n things.
func (in *inspector) omitted(n int64) {
	if n > in.limit {
		in.out.printf("  ... and %d more; --all lists them\n", n-in.limit)
	}
}

func (in *inspector) text(b []byte) string {
	const most = 40
	verb := "%q"
	if in.hex {
		verb = "0x%x"
	}
	if len(b) > most && !in.all {
		return fmt.Sprintf(verb+"... (%d bytes)", b[:most], len(b))
	}
	return fmt.Sprintf(verb, b)
}

func (in *inspector) span(r base.Range) string {
	if r.End == nil {
		return fmt.Sprintf("[%s, ...)", in.text(r.Start))
	}
	return fmt.Sprintf("[%s, %s)", in.text(r.Start), in.text(r.End))
}

func (in *inspector) entry(e *base.Entry) string {
	form := "put %s = %s"
	if e.Kind == base.KindMerge {
		form = "merge %s with %s"
	}
	switch {
	case e.Kind == base.KindDelete:
		return "delete " + in.text(e.Key)
	case e.Kind == base.KindDeleteRange:
		return "delete range " + in.span(base.Range{Start: e.Key, End: e.Value})
	case e.Expiry == base.Never:
		return fmt.Sprintf(form, in.text(e.Key), in.value(e))
	}
	return fmt.Sprintf(form+", expires %s", in.text(e.Key), in.value(e), time.UnixMilli(e.Expiry).UTC().Format(time.RFC3339Nano))
}

func (in *inspector) value(e *base.Entry) string {
	if ref, ok := blob.ParseRef(e.Value); ok && e.Kind == base.KindBlob {
		return fmt.Sprintf("%d bytes, stored as %d at offset %d of %s", ref.Size, ref.Stored, ref.Offset, manifest.Name(ref.File, manifest.BlobExt))
	}
	return in.text(e.Value)
}
