package main

import (
	"bytes"
	"context"
	"errors"
	"log"

	"github.com/winnow/winnow"
)

// usage is what a tenant is billed for. No request updates it: a consumer of the change feed does, a moment later.
type usage struct {
	Users       int64 `json:"users"`
	UploadBytes int64 `json:"upload_bytes"`
}

func (s *service) usageOf(tenant string) (usage, error) {
	sums, err := s.usage.GetMany([][]byte{key(totalsKind, tenant, userKind), key(totalsKind, tenant, uploadKind)})
	if err != nil {
		return usage{}, err
	}
	return usage{decodeSum(sums[0]), decodeSum(sums[1])}, nil
}

// followChanges keeps the totals up to date until ctx ends. Where the feed cannot go on from the saved
// position, as after a restore, it counts afresh.
func (s *service) followChanges(ctx context.Context) error {
	for {
		err := s.resume(ctx)
		if !errors.Is(err, winnow.ErrGap) {
			return err
		}
		log.Printf("counting usage afresh: %v", err)
		if err := s.recount(); err != nil {
			return err
		}
	}
}

func (s *service) resume(ctx context.Context) error {
	var position winnow.Position // zero is the empty store
	text, err := s.usage.Get(key(positionKind))
	if err == nil {
		err = position.UnmarshalText(text)
	}
	if err != nil && !errors.Is(err, winnow.ErrNotFound) {
		return err
	}
	for change, err := range s.db.Changes(ctx, position) {
		if err != nil {
			return err
		}
		var b winnow.Batch
		for _, op := range change.Ops {
			tally(&b, op)
		}
		if err := s.save(&b, change.Position); err != nil {
			return err
		}
	}
	return nil
}

// save writes the position in the same batch as the totals, so each change counts once, wherever the process dies.
func (s *service) save(b *winnow.Batch, position winnow.Position) error {
	b.Put(key(positionKind), []byte(position.String()))
	return s.usage.Write(b)
}

// tally adds to b what op does to the totals. Users and uploads are never overwritten, so each put is a new one.
func tally(b *winnow.Batch, op winnow.Op) {
	isUser, isUpload := bytes.HasPrefix(op.Key, key(userKind)), bytes.HasPrefix(op.Key, key(uploadKind))
	switch {
	case op.Kind == winnow.OpPut && isUser:
		b.Merge(key(totalsKind, op.Keyspace, userKind), encodeSum(1))
	case op.Kind == winnow.OpDelete && isUser:
		b.Merge(key(totalsKind, op.Keyspace, userKind), encodeSum(-1))
	case op.Kind == winnow.OpPut && isUpload:
		b.Merge(key(totalsKind, op.Keyspace, uploadKind), encodeSum(int64(len(op.Value))))
	case op.Kind == winnow.OpDropKeyspace:
		b.DeleteRange(winnow.Prefix(key(totalsKind, op.Keyspace)))
	}
}

// recount replaces the totals with those of a snapshot.
func (s *service) recount() error {
	snapshot := s.db.NewSnapshot()
	defer snapshot.Close()
	position := snapshot.Position() // first, so that the history after it is kept during the scans
	names, err := s.db.Keyspaces()
	if err != nil {
		return err
	}
	var b winnow.Batch
	b.DeleteRange(winnow.Prefix(key(totalsKind)))
	for _, name := range names {
		if err := s.recountTenant(&b, snapshot, name); err != nil && !isGone(err) { // the feed will bring its drop
			return err
		}
	}
	return s.save(&b, position)
}

func (s *service) recountTenant(b *winnow.Batch, snapshot *winnow.Snapshot, name string) error {
	keyspace, err := s.db.LookupKeyspace(name)
	if err != nil {
		return err
	}
	for entry, err := range snapshot.In(keyspace).Scan(winnow.Range{}) {
		if err != nil {
			return err
		}
		tally(b, winnow.Op{Kind: winnow.OpPut, Keyspace: name, Key: entry.Key, Value: entry.Value})
	}
	return nil
}

// isGone reports whether a key or tenant is absent, or the tenant was deleted meanwhile. ErrClosed
// means nothing else here, since the stores are closed last.
func isGone(err error) bool {
	return errors.Is(err, winnow.ErrNotFound) || errors.Is(err, winnow.ErrClosed)
}
