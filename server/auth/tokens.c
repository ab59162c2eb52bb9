#include "server/auth/tokens.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/path.h"
#include "common/util/text.h"
#include "server/db/access.h"

#define SHORTEST_SECRET 16
/* The name of a derived token ends with this and its maker's digest. */
#define MAKER_MARK '@'
/* Sessions and codes for each maker. One more ends the oldest. */
#define DERIVED_LIMIT 1000

/* In the order of the bits of enum role. */
static const char *const ROLE_NAMES[] = {"admin", "read",    "sign-in", "enrol",
                                         "agent", "session", "submit",  NULL};

/* Each holds a token that is named after its role. */
static const struct {
    const char *file;
    enum role role;
} FILES[] = {{"admin.token", ROLE_ADMIN}, {"enroll.token", ROLE_ENROL}};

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

static void free_token(void *entity)
{
    struct token *token = entity;
    free(token->name);
    free(token->project);
    free(token->enrolled_by);
    free(token);
}

static void count_host(struct tokens *tokens, const struct token *token, int64_t change)
{
    if (!token->enrolled_by)
        return;
    int64_t count = json_get_int(tokens->hosts_enrolled, token->enrolled_by) + change;
    if (count)
        json_set_int(tokens->hosts_enrolled, token->enrolled_by, count);
    else
        json_object_del(tokens->hosts_enrolled, token->enrolled_by);
}

static void forget(struct tokens *tokens, const char *name)
{
    struct token *token = map_remove(&tokens->by_name, name);
    if (!token)
        return;
    map_remove(&tokens->by_digest, token->digest.hex);
    count_host(tokens, token, -1);
    free_token(token);
}

static void remember(const struct stored_token *stored, void *context)
{
    struct tokens *tokens = context;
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
    forget(tokens, token->name);
    map_put(&tokens->by_name, token->name, token);
    map_put(&tokens->by_digest, token->digest.hex, token);
    count_host(tokens, token, 1);
}

/* ---- Finding ---- */

static const struct token *unexpired(const struct token *token)
{
    return token && (!token->expires_at || token->expires_at > clock_wall()) ? token : NULL;
}

const struct token *tokens_maker(const struct tokens *tokens, const struct token *token)
{
    if (!(token->role & DERIVED_ROLES))
        return token;
    const char *mark = strrchr(token->name, MAKER_MARK);
    return mark ? unexpired(map_get(&tokens->by_digest, mark + 1)) : NULL;
}

static const struct token *if_good(const struct tokens *tokens, const struct token *token)
{
    return unexpired(token) && tokens_maker(tokens, token) ? token : NULL;
}

const struct token *tokens_find(const struct tokens *tokens, const struct digest *digest)
{
    return if_good(tokens, map_get(&tokens->by_digest, digest->hex));
}

const struct token *tokens_named(const struct tokens *tokens, const char *name)
{
    return if_good(tokens, map_get(&tokens->by_name, name));
}

const char *tokens_file_of(const struct token *token)
{
    for (size_t i = 0; i < ARRAY_SIZE(FILES); i++) {
        if (text_equal(token->name, role_name(FILES[i].role)))
            return FILES[i].file;
    }
    return NULL;
}

/* ---- Issuing and revoking ---- */

static void put(struct tokens *tokens, const struct token *draft, const char *secret)
{
    struct digest digest = digest_of(secret, strlen(secret));
    struct stored_token stored = {
        .name = draft->name,
        .digest = digest.hex,
        .role = role_name(draft->role),
        .host_id = draft->host_id,
        .expires_at = draft->expires_at,
        .project = draft->project,
        .enrolled_by = draft->enrolled_by,
        .created_at = clock_wall(),
    };
    store_save_token(tokens->store, &stored);
    remember(&stored, tokens);
}

struct digest tokens_issue(struct tokens *tokens, const struct token *draft)
{
    struct digest secret = digest_random();
    put(tokens, draft, secret.hex);
    return secret;
}

void tokens_revoke(struct tokens *tokens, const struct token *token)
{
    store_remove_token(tokens->store, token->name);
    forget(tokens, token->name);
}

/* Drops the codes and sessions that are over, and one of the maker's if it has too many. */
static void make_room(struct tokens *tokens, const struct token *maker)
{
    const struct token *oldest = NULL;
    size_t count = 0;
    struct map_cursor cursor = {0};
    for (const struct token *token; (token = map_next(&tokens->by_name, &cursor));) {
        if (!(token->role & DERIVED_ROLES))
            continue;
        if (!if_good(tokens, token)) {
            tokens_revoke(tokens, token);
        } else if (tokens_maker(tokens, token) == maker) {
            count++;
            oldest = oldest && oldest->created_at <= token->created_at ? oldest : token;
        }
    }
    if (count >= DERIVED_LIMIT)
        tokens_revoke(tokens, oldest);
}

struct digest tokens_derive(struct tokens *tokens, const struct token *from, enum role role,
                            int64_t lifetime)
{
    const struct token *maker = tokens_maker(tokens, from);
    struct token draft = {
        .name = mem_printf("%s:%.16s%c%s", role_name(role), digest_random().hex, MAKER_MARK,
                           maker->digest.hex),
        .role = role,
        .expires_at = clock_wall() + lifetime,
    };
    make_room(tokens, maker);
    struct digest secret = tokens_issue(tokens, &draft);
    free(draft.name);
    return secret;
}

/* ---- The two files ---- */

static bool write_file(const char *path, struct error *error)
{
    char *line = mem_printf("%s\n", digest_random().hex);
    bool written = file_replace(path, line, FILE_DURABLE, error);
    free(line);
    return written;
}

static bool adopt_file(struct tokens *tokens, const char *path, enum role role, struct error *error)
{
    char *secret = file_read_trimmed(path, error);
    if (!secret)
        return false;
    size_t length = strlen(secret);
    const struct token *twin = map_get(&tokens->by_digest, digest_of(secret, length).hex);
    bool ok = length >= SHORTEST_SECRET && (!twin || text_equal(twin->name, role_name(role)));
    if (ok && !twin)
        put(tokens, &(struct token){.name = (char *)role_name(role), .role = role}, secret);
    free(secret);
    return ok || error_set(error, ERROR_INVALID,
                           "%s holds no token of its own of %d characters or more; remove the file "
                           "to get a new one",
                           path, SHORTEST_SECRET);
}

bool tokens_replace_file(struct tokens *tokens, const struct token *token, struct error *error)
{
    struct path path = path_in(tokens->data->path, tokens_file_of(token));
    return write_file(path.text, error) && adopt_file(tokens, path.text, token->role, error);
}

bool tokens_open(struct tokens *tokens, struct store *store, const struct data_folder *data,
                 struct error *error)
{
    *tokens = (struct tokens){.store = store, .data = data, .hosts_enrolled = json_object()};
    bool ok = store_load_tokens(store, clock_wall(), remember, tokens, error);
    for (size_t i = 0; ok && i < ARRAY_SIZE(FILES); i++) {
        struct path path = path_in(data->path, FILES[i].file);
        ok = (file_exists(path.text) || write_file(path.text, error)) &&
             adopt_file(tokens, path.text, FILES[i].role, error);
    }
    return ok;
}

void tokens_close(struct tokens *tokens)
{
    map_free(&tokens->by_digest, NULL);
    map_free(&tokens->by_name, free_token);
    json_decref(tokens->hosts_enrolled);
}
