package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"time"

	"github.com/winnow/winnow"
)

const (
	pageSize    = 50
	sessionTime = 30 * time.Minute
)

type user struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Email string `json:"email"`
}

// readUser serves a keyspace, a snapshot and a transaction alike.
func readUser(r winnow.Reader, id string) (u user, err error) {
	value, err := r.Get(key(userKind, id))
	if err != nil {
		return u, err
	}
	err = json.Unmarshal(value, &u)
	return u, err
}

// addUser writes the user and the index together. Of two that race for an address, one gets errTaken.
func (t tenant) addUser(ctx context.Context, name, email string) (user, error) {
	u := user{rand.Text(), name, email}
	value, err := json.Marshal(u)
	if err != nil {
		return u, err
	}
	return u, t.db.Update(ctx, func(txn *winnow.Txn) error {
		txn = txn.In(t.keyspace)
		if err := claim(txn, key(emailKind, email), []byte(u.ID)); err != nil {
			return err
		}
		return txn.Put(key(userKind, u.ID), value)
	})
}

func (t tenant) removeUser(ctx context.Context, id string) error {
	return t.db.Update(ctx, func(txn *winnow.Txn) error {
		txn = txn.In(t.keyspace)
		u, err := readUser(txn, id)
		if err != nil {
			return err
		}
		if err := txn.Delete(key(emailKind, u.Email)); err != nil {
			return err
		}
		return txn.Delete(key(userKind, id))
	})
}

// users returns a page of those whose address comes after the given one. Under the snapshot, the
// index never names a user who has gone.
func (t tenant) users(after string) ([]user, error) {
	snapshot := t.db.NewSnapshot().In(t.keyspace)
	defer snapshot.Close()
	rest := winnow.Prefix(key(emailKind))
	rest.Start = append(key(emailKind, after), 0)
	page := []user{}
	for entry, err := range snapshot.Scan(rest) {
		if err != nil {
			return nil, err
		}
		u, err := readUser(snapshot, string(entry.Value))
		if err != nil {
			return nil, err
		}
		if page = append(page, u); len(page) == pageSize {
			break
		}
	}
	return page, nil
}

// signIn starts a session, which the store ends and clears away by itself.
func (t tenant) signIn(email string) (token string, err error) {
	id, err := t.keyspace.Get(key(emailKind, email))
	if err != nil {
		return "", err
	}
	token = rand.Text()
	return token, t.keyspace.Put(sessionKey(token), id, winnow.WithTTL(sessionTime))
}

func (t tenant) signedIn(token string) (user, error) {
	id, err := t.keyspace.Get(sessionKey(token))
	if err != nil {
		return user{}, err
	}
	return readUser(t.keyspace, string(id))
}

// sessionKey hashes the token, so that a backup lets nobody in.
func sessionKey(token string) []byte {
	hash := sha256.Sum256([]byte(token))
	return key(sessionKind, string(hash[:]))
}
