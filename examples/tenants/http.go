package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"unicode/utf8"
)

const (
	maxText   = 255 // bytes in a name or an address
	maxForm   = 4 << 10
	maxUpload = 8 << 20
)

var errBadRequest = errors.New("bad request")

func (s *service) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("PUT /tenants/{tenant}", route(maxForm, s.putTenant))
	mux.Handle("DELETE /tenants/{tenant}", route(maxForm, s.removeTenant))
	mux.Handle("POST /tenants/{tenant}/users", route(maxForm, s.inTenant(postUser)))
	mux.Handle("GET /tenants/{tenant}/users", route(maxForm, s.inTenant(getUsers))) // ?after=ADDRESS gives the next page
	mux.Handle("DELETE /tenants/{tenant}/users/{name}", route(maxForm, s.inTenant(deleteUser)))
	mux.Handle("POST /tenants/{tenant}/sessions", route(maxForm, s.inTenant(postSession)))
	mux.Handle("GET /tenants/{tenant}/me", route(maxForm, s.inTenant(getMe))) // Authorization: Bearer TOKEN
	mux.Handle("POST /tenants/{tenant}/counters/{name}", route(maxForm, s.inTenant(postCounter)))
	mux.Handle("GET /tenants/{tenant}/counters/{name}", route(maxForm, s.inTenant(getCounter)))
	mux.Handle("PUT /tenants/{tenant}/uploads/{name}", route(maxUpload, s.inTenant(putUpload)))
	mux.Handle("GET /tenants/{tenant}/uploads/{name}", route(maxForm, s.inTenant(getUpload)))
	mux.Handle("GET /tenants/{tenant}/usage", route(maxForm, s.inTenant(getUsage)))
	return http.NewCrossOriginProtection().Handler(mux)
}

type handler func(http.ResponseWriter, *http.Request) error

// route limits the size of a request, and turns an error into a status.
func route(maxBody int64, h handler) http.Handler {
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := checkText(r.PathValue("tenant"), r.PathValue("name"))
		if err == nil {
			err = h(w, r)
		}
		switch {
		case err == nil:
		case errors.As(err, new(*http.MaxBytesError)):
			http.Error(w, fmt.Sprintf("the body is over %d bytes", maxBody), http.StatusRequestEntityTooLarge)
		case errors.Is(err, errBadRequest):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case errors.Is(err, errTaken):
			http.Error(w, err.Error(), http.StatusConflict)
		case isGone(err):
			http.NotFound(w, r)
		default:
			log.Printf("%s: %v", r.Pattern, err)
			http.Error(w, "the store failed", http.StatusInternalServerError)
		}
	}), maxBody)
}

func checkText(texts ...string) error {
	for _, text := range texts {
		if len(text) > maxText || !utf8.ValidString(text) {
			return fmt.Errorf("%w: a name or address must be UTF-8, of at most %d bytes", errBadRequest, maxText)
		}
	}
	return nil
}

// field returns a value that the request's form must have.
func field(r *http.Request, name string) (string, error) {
	if err := r.ParseForm(); err != nil {
		return "", fmt.Errorf("%w: %w", errBadRequest, err)
	}
	value := r.PostForm.Get(name)
	if value == "" {
		return "", fmt.Errorf("%w: the form has no %s", errBadRequest, name)
	}
	return value, checkText(value)
}

func reply[T any](w http.ResponseWriter, value T, err error) error {
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // fails only if the client has gone
	}
	return err
}

func (s *service) inTenant(h func(tenant, http.ResponseWriter, *http.Request) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		t, err := s.tenant(r.PathValue("tenant"))
		if err != nil {
			return err
		}
		return h(t, w, r)
	}
}

func (s *service) putTenant(_ http.ResponseWriter, r *http.Request) error {
	return s.createTenant(r.PathValue("tenant"))
}

func (s *service) removeTenant(_ http.ResponseWriter, r *http.Request) error {
	return s.deleteTenant(r.Context(), r.PathValue("tenant"))
}

func postUser(t tenant, w http.ResponseWriter, r *http.Request) error {
	name, err := field(r, "name")
	if err != nil {
		return err
	}
	email, err := field(r, "email")
	if err != nil {
		return err
	}
	u, err := t.addUser(r.Context(), name, email)
	return reply(w, u, err)
}

func getUsers(t tenant, w http.ResponseWriter, r *http.Request) error {
	after := r.URL.Query().Get("after")
	if err := checkText(after); err != nil {
		return err
	}
	page, err := t.users(after)
	return reply(w, page, err)
}

func deleteUser(t tenant, _ http.ResponseWriter, r *http.Request) error {
	return t.removeUser(r.Context(), r.PathValue("name"))
}

func postSession(t tenant, w http.ResponseWriter, r *http.Request) error {
	email, err := field(r, "email")
	if err != nil {
		return err
	}
	token, err := t.signIn(email)
	return reply(w, token, err)
}

func getMe(t tenant, w http.ResponseWriter, r *http.Request) error {
	u, err := t.signedIn(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	return reply(w, u, err)
}

func postCounter(t tenant, _ http.ResponseWriter, r *http.Request) error {
	return t.count(r.PathValue("name"))
}

func getCounter(t tenant, w http.ResponseWriter, r *http.Request) error {
	counts, err := t.counts(r.PathValue("name"))
	return reply(w, counts, err)
}

func putUpload(t tenant, _ http.ResponseWriter, r *http.Request) error {
	content, err := io.ReadAll(r.Body)
	if err != nil {
		return fmt.Errorf("%w: %w", errBadRequest, err)
	}
	return t.upload(r.PathValue("name"), content)
}

func getUpload(t tenant, w http.ResponseWriter, r *http.Request) error {
	content, err := t.download(r.PathValue("name"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/octet-stream") // a browser must never run it as a page
	w.Header().Set("Content-Disposition", "attachment")
	_, _ = w.Write(content)
	return nil
}

func getUsage(t tenant, w http.ResponseWriter, _ *http.Request) error {
	u, err := t.usageOf(t.keyspace.Name())
	return reply(w, u, err)
}
