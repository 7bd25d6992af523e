package main

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow"
)

func purge(t *trial) ([]float64, error) {
	const (
		length   = 10
		interval = 2 * time.Millisecond
	)
	db, err := t.open(nil)
	if err != nil {
		return nil, err
	}
	queue := series{"a/", length, 16}
	still := series{"m/", t.either(t.count(100_000), 0), 1000}
	if err := errors.Join(t.putCompacted(db, still), putAll(db, queue)); err != nil {
		return nil, err
	}
	before := bytesWritten(db)
	start := time.Now()
	for i := range t.count(5000) {
		time.Sleep(time.Until(start.Add(time.Duration(i) * interval)))
		var pop winnow.Batch
		pop.Delete(queue.key(i))
		pop.Put(queue.key(i+length), queue.value(i+length))
		pop.Put([]byte("z/done"), queue.key(i))
		if err := errors.Join(t.ctx.Err(), queue.checkHead(db, i), db.Write(&pop)); err != nil {
			return nil, err
		}
	}
	err = db.WaitForCompaction(t.ctx)
	return []float64{mebibytes(bytesWritten(db) - before)}, errors.Join(err, still.checkSpread(db, 100))
}

// bytesWritten goes by the amplification, which covers every kind of file that a version may have.
func bytesWritten(db *winnow.DB) int64 {
	stats := db.Stats()
	return int64(stats.WriteAmplification * float64(stats.UserBytesWritten))
}

func expired(t *trial) ([]float64, error) {
	var skipped atomic.Int64
	db, err := t.open(&winnow.Options{Now: func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }})
	if err != nil {
		return nil, err
	}
	kept := series{"a/", 1, 16}
	if err := putAll(db, kept); err != nil {
		return nil, err
	}
	var old reader = db
	if t.bystander {
		snapshot := db.NewSnapshot()
		defer snapshot.Close()
		old = snapshot
	}
	sessions := series{"b/", t.count(200_000), 1000}
	if err := sessions.each(db.Put, winnow.WithTTL(time.Hour)); err != nil {
		return nil, err
	}
	skipped.Store(int64(2 * time.Hour))
	if err := db.Compact(t.ctx, winnow.Range{}); err != nil {
		return nil, err
	}
	return []float64{mebibytes(db.Stats().DiskBytes)}, errors.Join(kept.scanner(old)(), sessions.checkEmpty(db))
}

// deletedTenant flushes the deletion, as an idle store would after some seconds.
func deletedTenant(t *trial) ([]float64, error) {
	db, err := t.open(nil)
	if err != nil {
		return nil, err
	}
	tenants := make([]series, t.either(100, 1))
	for i := range tenants {
		tenants[i] = series{fmt.Sprintf("tenant%03d/", i), t.count(2000), 1000}
	}
	if err := t.putCompacted(db, tenants...); err != nil {
		return nil, err
	}
	before := db.Stats().DiskBytes
	share := before / int64(len(tenants))
	left := func() int64 { return max(0, db.Stats().DiskBytes-(before-share)) }
	gone := tenants[len(tenants)/2]
	if err := errors.Join(db.DeleteRange(gone.keyRange()), db.Flush(), db.WaitForCompaction(t.ctx)); err != nil {
		return nil, err
	}
	for end := time.Now().Add(t.duration(10 * time.Second)); left() > share/20 && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
	return []float64{mebibytes(left())}, gone.checkEmpty(db)
}
