package main

import (
	"context"
	"errors"
	"time"

	"github.com/winnow/winnow"
)

const (
	secondsPerDay = 24 * 60 * 60
	keepCounts    = 90 * 24 * time.Hour
	eraseTimeout  = 30 * time.Second
)

var errTaken = errors.New("that is taken")

// A tenant is a keyspace, so no key can reach another tenant's data, and deleting one takes a single step.
type tenant struct {
	*service
	keyspace *winnow.Keyspace
}

func (s *service) createTenant(name string) error {
	_, err := s.db.Keyspace(name, &winnow.KeyspaceOptions{Merge: winnow.SumInt64()})
	return err
}

// tenant never creates one, so a request that races with a deletion cannot bring it back.
func (s *service) tenant(name string) (tenant, error) {
	keyspace, err := s.db.LookupKeyspace(name)
	return tenant{s, keyspace}, err
}

// deleteTenant leaves what the tenant stored in no file but the backups, until they are pruned. It may be tried again.
func (s *service) deleteTenant(ctx context.Context, name string) error {
	if err := s.db.DropKeyspace(name); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, eraseTimeout) // it waits for the backups, which may be out of reach
	defer cancel()
	return s.db.EraseHistory(ctx)
}

// count adds one to today's count. It reads nothing, so requests never conflict.
func (t tenant) count(name string) error {
	day := t.now().Unix() / secondsPerDay
	return t.keyspace.Merge(counterKey(name, day), encodeSum(1), winnow.WithExpiry(startOf(day).Add(keepCounts)))
}

type dayCount struct {
	Day   string `json:"day"`
	Count int64  `json:"count"`
}

func (t tenant) counts(name string) ([]dayCount, error) {
	counts := []dayCount{}
	for entry, err := range t.keyspace.Scan(winnow.Prefix(key(counterKind, name))) {
		if err != nil {
			return nil, err
		}
		day, err := dayOf(entry.Key)
		if err != nil {
			return nil, err
		}
		counts = append(counts, dayCount{startOf(day).Format(time.DateOnly), decodeSum(entry.Value)})
	}
	return counts, nil
}

func startOf(day int64) time.Time { return time.Unix(day*secondsPerDay, 0).UTC() }

// upload is an ordinary put: the store moves large values to files of their own.
func (t tenant) upload(name string, content []byte) error {
	return claim(t.keyspace, key(uploadKind, name), content)
}

func (t tenant) download(name string) ([]byte, error) { return t.keyspace.Get(key(uploadKind, name)) }

// claim puts a key that must be new, at once or in a transaction.
func claim(w winnow.Writer, key, value []byte) error {
	if stored, err := w.PutIfAbsent(key, value); stored || err != nil {
		return err
	}
	return errTaken
}
