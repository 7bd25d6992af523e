package model

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// A plain store with the same commits is the model of one that keeps being given new keys, copied and restarted.
func TestKeysAndCopiesChangeNoAnswer(t *testing.T) {
	for seed := range uint64(Sized(3, 1)) {
		plain, plainDice, dice := MemStore(t, nil, Stepped), rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 1))
		steps, fsys, dir, opts := rand.New(rand.NewPCG(seed, 2)), vfs.NewMem(), "store", WithKey(Tiny(), EncryptionKey(0))
		open := func() *winnow.DB { return OpenStore(t, dir, opts, OnFS(fsys), Stepped, MinBlobSize(150)) }
		db := open()
		for step := 1; step <= 20; step++ {
			for range 20 {
				Must(t, errors.Join(RandomCommit(plain, plainDice), RandomCommit(db, dice)))
			}
			opts.Compression = winnow.Compression(steps.IntN(4))
			switch next := fmt.Sprint("store", step); steps.IntN(5) {
			case 0:
				opts.EncryptionKey = EncryptionKey(step)
				Must(t, db.ChangeKey(opts.EncryptionKey))
			case 1:
				dir, opts.EncryptionKey = next, EncryptionKey(step)
				Must(t, CopyWith(t.Context(), db, dir, opts, OnFS(fsys), MinBlobSize(150)))
			case 2:
				dir = next
				Must(t, CheckpointOn(t.Context(), db, fsys, dir))
			case 3:
				Must(t, db.Compact(t.Context(), winnow.Range{}))
			case 4: // the death of the process
				ReadImage(t, fsys, dir).WriteTo(t, fsys, next)
				dir = next
			}
			Must(t, errors.Join(db.Check(t.Context()), db.Close()))
			db = open()
			got, _ := ReplicaOf(t, db)
			want, _ := ReplicaOf(t, plain)
			WantReplica(t, got, want)
		}
	}
}
