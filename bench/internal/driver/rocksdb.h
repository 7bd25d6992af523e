// The C half of the RocksDB driver. It makes each operation one call from Go.

#include <rocksdb/c.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
	rocksdb_t *db;
	rocksdb_column_family_handle_t *family;
	rocksdb_readoptions_t *read;
	rocksdb_writeoptions_t *write;
} store;

// A client keeps in C memory all that RocksDB points into.
typedef struct {
	store s;
	char *err; // the last failure, for Go to take and free
	rocksdb_pinnable_handle_t *pinned;
	rocksdb_writebatch_t *batch;
	rocksdb_iterator_t *iter;
	char *out; // results, packed
	size_t out_len, out_cap;
} client;

// Keys and values cross in bulk as fields: a 4-byte native length, then the bytes.
enum { max_many = 64 };

static void empty_call(void) {}

static store store_open(const char *dir, const char *settings, int sync, char **err) {
	store s = {0};
	rocksdb_options_t *base = rocksdb_options_create(), *options = rocksdb_options_create();
	rocksdb_get_options_from_string(base, settings, options, err);
	if (!*err) s.db = rocksdb_open(options, dir, err);
	rocksdb_options_destroy(base);
	rocksdb_options_destroy(options);
	if (*err) return s;
	s.family = rocksdb_get_default_column_family_handle(s.db);
	s.read = rocksdb_readoptions_create();
	s.write = rocksdb_writeoptions_create();
	rocksdb_writeoptions_set_sync(s.write, sync);
	return s;
}

static void store_wait(store s, char **err) {
	rocksdb_wait_for_compact_options_t *options = rocksdb_wait_for_compact_options_create();
	rocksdb_wait_for_compact(s.db, options, err);
	rocksdb_wait_for_compact_options_destroy(options);
}

static void store_close(store s) {
	rocksdb_readoptions_destroy(s.read);
	rocksdb_writeoptions_destroy(s.write);
	rocksdb_column_family_handle_destroy(s.family);
	rocksdb_close(s.db);
}

static client *client_open(store s) {
	client *c = calloc(1, sizeof *c);
	if (!c) abort();
	c->s = s;
	c->batch = rocksdb_writebatch_create();
	return c;
}

static void client_close(client *c) {
	if (c->pinned) rocksdb_pinnable_handle_destroy(c->pinned);
	rocksdb_writebatch_destroy(c->batch);
	free(c->out);
	free(c);
}

static void emit(client *c, rocksdb_slice_t field) {
	uint32_t size = field.size;
	size_t end = c->out_len + sizeof size + size;
	if (end > c->out_cap && !(c->out = realloc(c->out, c->out_cap = 2 * end))) abort();
	memcpy(c->out + c->out_len, &size, sizeof size);
	if (size) memcpy(c->out + end - size, field.data, size);
	c->out_len = end;
}

static rocksdb_slice_t take(const char **in) {
	uint32_t size;
	memcpy(&size, *in, sizeof size);
	*in += sizeof size + size;
	return (rocksdb_slice_t){*in - size, size};
}

static rocksdb_slice_t client_get(client *c, const char *key, size_t size) {
	rocksdb_slice_t value = {0};
	if (c->pinned) rocksdb_pinnable_handle_destroy(c->pinned);
	c->pinned = rocksdb_get_pinned_v2(c->s.db, c->s.read, key, size, &c->err);
	if (c->pinned) value.data = rocksdb_pinnable_handle_get_value(c->pinned, &value.size);
	return value;
}

// client_get_many emits a field for each key, empty if the key is absent.
static void client_get_many(client *c, const char *in, size_t n) {
	rocksdb_slice_t keys[max_many];
	rocksdb_pinnableslice_t *values[max_many];
	char *errs[max_many] = {0};
	for (size_t i = 0; i < n; i++) keys[i] = take(&in);
	rocksdb_batched_multi_get_cf_slice(c->s.db, c->s.read, c->s.family, n, keys, values, errs, false);
	c->out_len = 0;
	for (size_t i = 0; i < n; i++) {
		rocksdb_slice_t value = {0};
		if (errs[i]) {
			free(c->err);
			c->err = errs[i];
		}
		if (values[i]) value.data = rocksdb_pinnableslice_value(values[i], &value.size);
		emit(c, value);
		if (values[i]) rocksdb_pinnableslice_destroy(values[i]);
	}
}

// client_scan emits up to limit keys and values, from start on or from where it paused, and
// returns how many. It pauses after 32 KiB, and only then leaves the iterator open.
static size_t client_scan(client *c, const char *start, size_t size, size_t limit) {
	if (c->iter) {
		rocksdb_iter_next(c->iter);
	} else {
		c->iter = rocksdb_create_iterator(c->s.db, c->s.read);
		rocksdb_iter_seek(c->iter, start, size);
	}
	size_t n = 0;
	for (c->out_len = 0; rocksdb_iter_valid(c->iter); rocksdb_iter_next(c->iter)) {
		emit(c, rocksdb_iter_key_slice(c->iter));
		emit(c, rocksdb_iter_value_slice(c->iter));
		if (++n == limit) break;
		if (c->out_len >= 32 << 10) return n;
	}
	rocksdb_iter_get_error(c->iter, &c->err);
	rocksdb_iter_destroy(c->iter);
	c->iter = NULL;
	return n;
}

static void client_put(client *c, const char *key, size_t key_size, const char *value, size_t value_size) {
	rocksdb_put(c->s.db, c->s.write, key, key_size, value, value_size, &c->err);
}

static void client_put_batch(client *c, const char *in, size_t n) {
	rocksdb_writebatch_clear(c->batch);
	for (size_t i = 0; i < n; i++) {
		rocksdb_slice_t key = take(&in), value = take(&in);
		rocksdb_writebatch_put(c->batch, key.data, key.size, value.data, value.size);
	}
	rocksdb_write(c->s.db, c->s.write, c->batch, &c->err);
}
