#include "server/auth/token_table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"
#include "server/db/tables/auth.h"

#define MIN_SECRET_LENGTH 16
/* The name of a derived token ends with this character and its parent's digest. */
#define PARENT_SEPARATOR '@'
/* The most sessions and codes that one parent may have. Creating another revokes the oldest. */
#define DERIVED_LIMIT 1000

/* The names are in the order of the bits of enum role. */
static const char *const ROLE_NAMES[] = {"admin", "read",    "sign-in", "enrol",
                                         "agent", "session", "submit",  NULL};

/* Each file holds a token that is named after its role. */
static const struct {
    const char *file;
    enum role role;
} TOKEN_FILES[] = {{"admin.token", ROLE_ADMIN}, {"enroll.token", ROLE_ENROLL}};

const char *role_name(enum role role)
{
    return ROLE_NAMES[__builtin_ctz(role)];
}

enum role role_from_name(const char *name)
{
    int index = text_index(ROLE_NAMES, name);
    return (enum role)(index < 0 ? 0 : 1 << index);
}

/* ---- In memory ---- */

static void free_token(void *item)
{
    struct token *token = item;
    free(token->name);
    free(token->project);
    free(token->enrolled_by);
    free(token);
}

static void count_host(struct token_table *table, const struct token *token, int64_t change)
{
    if (!token->enrolled_by)
        return;
    int64_t count = json_get_int(table->hosts_enrolled, token->enrolled_by) + change;
    if (count)
        json_set_int(table->hosts_enrolled, token->enrolled_by, count);
    else
        json_object_del(table->hosts_enrolled, token->enrolled_by);
}

static void remove_from_table(struct token_table *table, const char *name)
{
    struct token *token = map_remove(&table->by_name, name);
    if (!token)
        return;
    map_remove(&table->by_digest, token->digest.hex);
    count_host(table, token, -1);
    free_token(token);
}

static void add_to_table(const struct stored_token *stored, void *context)
{
    struct token_table *table = context;
    if (!role_from_name(stored->role))
        return;
    struct token *token = mem_alloc(sizeof(*token));
    *token = (struct token){
        .name = mem_strdup(stored->name),
        .role = role_from_name(stored->role),
        .project = mem_strdup(stored->project),
        .host_id = stored->host_id,
        .enrolled_by = mem_strdup(stored->enrolled_by),
        .created_at = stored->created_at,
        .expires_at = stored->expires_at,
    };
    snprintf(token->digest.hex, sizeof(token->digest.hex), "%s", stored->digest);
    remove_from_table(table, token->name);
    map_put(&table->by_name, token->name, token);
    map_put(&table->by_digest, token->digest.hex, token);
    count_host(table, token, 1);
}

/* ---- Finding ---- */

static const struct token *unexpired(const struct token *token)
{
    return token && (!token->expires_at || token->expires_at > clock_wall()) ? token : NULL;
}

const struct token *token_table_parent(const struct token_table *table, const struct token *token)
{
    if (!(token->role & DERIVED_ROLES))
        return token;
    const char *separator = strrchr(token->name, PARENT_SEPARATOR);
    return separator ? unexpired(map_get(&table->by_digest, separator + 1)) : NULL;
}

static const struct token *if_valid(const struct token_table *table, const struct token *token)
{
    return unexpired(token) && token_table_parent(table, token) ? token : NULL;
}

const struct token *token_table_find(const struct token_table *table, const struct digest *digest)
{
    return if_valid(table, map_get(&table->by_digest, digest->hex));
}

const struct token *token_table_find_by_name(const struct token_table *table, const char *name)
{
    return if_valid(table, map_get(&table->by_name, name));
}

const char *token_file_name(const struct token *token)
{
    for (size_t i = 0; i < ARRAY_SIZE(TOKEN_FILES); i++) {
        if (text_equal(token->name, role_name(TOKEN_FILES[i].role)))
            return TOKEN_FILES[i].file;
    }
    return NULL;
}

/* ---- Issuing and revoking ---- */

static void save_token(struct token_table *table, const struct token *fields, const char *secret)
{
    struct digest digest = digest_of(secret, strlen(secret));
    struct stored_token stored = {
        .name = fields->name,
        .digest = digest.hex,
        .role = role_name(fields->role),
        .host_id = fields->host_id,
        .expires_at = fields->expires_at,
        .project = fields->project,
        .enrolled_by = fields->enrolled_by,
        .created_at = clock_wall(),
    };
    store_save_token(table->store, &stored);
    add_to_table(&stored, table);
}

struct digest token_table_issue(struct token_table *table, const struct token *fields)
{
    struct digest secret = digest_random();
    save_token(table, fields, secret.hex);
    return secret;
}

void token_table_revoke(struct token_table *table, const struct token *token)
{
    store_remove_token(table->store, token->name);
    remove_from_table(table, token->name);
}

/* Revokes invalid codes and sessions, and the parent's oldest one if it is at the limit. */
static void prune_derived(struct token_table *table, const struct token *parent)
{
    const struct token *oldest = NULL;
    size_t count = 0;
    struct map_cursor cursor = {0};
    for (const struct token *token; (token = map_next(&table->by_name, &cursor));) {
        if (!(token->role & DERIVED_ROLES))
            continue;
        if (!if_valid(table, token)) {
            token_table_revoke(table, token);
        } else if (token_table_parent(table, token) == parent) {
            count++;
            oldest = oldest && oldest->created_at <= token->created_at ? oldest : token;
        }
    }
    if (count >= DERIVED_LIMIT)
        token_table_revoke(table, oldest);
}

struct digest token_table_derive(struct token_table *table, const struct token *from,
                                 enum role role, int64_t lifetime)
{
    const struct token *parent = token_table_parent(table, from);
    struct token fields = {
        .name = mem_printf("%s:%.16s%c%s", role_name(role), digest_random().hex, PARENT_SEPARATOR,
                           parent->digest.hex),
        .role = role,
        .expires_at = clock_wall() + lifetime,
    };
    prune_derived(table, parent);
    struct digest secret = token_table_issue(table, &fields);
    free(fields.name);
    return secret;
}

/* ---- admin.token and enroll.token ---- */

static bool write_file(const char *path, struct error *error)
{
    char *line = mem_printf("%s\n", digest_random().hex);
    bool written = file_replace(path, line, FILE_DURABLE, error);
    free(line);
    return written;
}

static bool load_file(struct token_table *table, const char *path, enum role role,
                      struct error *error)
{
    char *secret = file_read_trimmed(path, error);
    if (!secret)
        return false;
    size_t length = strlen(secret);
    const struct token *existing = map_get(&table->by_digest, digest_of(secret, length).hex);
    bool ok =
        length >= MIN_SECRET_LENGTH && (!existing || text_equal(existing->name, role_name(role)));
    if (ok && !existing)
        save_token(table, &(struct token){.name = (char *)role_name(role), .role = role}, secret);
    free(secret);
    return ok || error_set(error, ERROR_INVALID,
                           "%s holds no token of its own of %d characters or more; remove the file "
                           "to get a new one",
                           path, MIN_SECRET_LENGTH);
}

bool token_table_rotate_file(struct token_table *table, const struct token *token,
                             struct error *error)
{
    struct path path = path_in(table->data->path, token_file_name(token));
    return write_file(path.text, error) && load_file(table, path.text, token->role, error);
}

bool token_table_open(struct token_table *table, struct store *store, const struct data_dir *data,
                      struct error *error)
{
    *table = (struct token_table){.store = store, .data = data, .hosts_enrolled = json_object()};
    bool ok = store_load_tokens(store, clock_wall(), add_to_table, table, error);
    for (size_t i = 0; ok && i < ARRAY_SIZE(TOKEN_FILES); i++) {
        struct path path = path_in(data->path, TOKEN_FILES[i].file);
        ok = (file_exists(path.text) || write_file(path.text, error)) &&
             load_file(table, path.text, TOKEN_FILES[i].role, error);
    }
    return ok;
}

void token_table_close(struct token_table *table)
{
    map_free(&table->by_digest, NULL);
    map_free(&table->by_name, free_token);
    json_decref(table->hosts_enrolled);
}
