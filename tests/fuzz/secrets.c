/* Fuzzes the code that hides secrets and credentials. */
#include "agent/masking/masker.h"
#include "common/git/git_url.h"
#include "tests/fuzz/fuzz.h"

/* The cost of masking is the text's length times the secret's length. */
#define SECRET_LIMIT 64

static void mask_in_pieces(struct masker *masker, struct input input, size_t size,
                           struct buffer *out)
{
    for (size_t at = 0; at < input.length; at += size)
        masker_write(masker, input.text + at, size < input.length - at ? size : input.length - at,
                     out);
    masker_finish(masker, out);
}

/* Requires each secret to be absent, unless it has an asterisk and so may match the mask itself. */
static void check_masked(const struct env *secrets, const char *bytes, size_t length)
{
    for (size_t i = 0; i < secrets->entries.count; i++) {
        const char *value = strchr(secrets->entries.items[i], '=') + 1;
        char *secret = text_trimmed(value, strlen(value));
        REQUIRE(!*secret || strchr(secret, '*') || !memmem(bytes, length, secret, strlen(secret)));
        free(secret);
    }
}

static void check_masking(const struct env *secrets, enum masker_mode mode, struct input input)
{
    struct masker *masker = masker_open(secrets, mode);
    if (!masker)
        return;
    struct buffer whole = {0}, pieces = {0};
    mask_in_pieces(masker, input, input.length, &whole);
    mask_in_pieces(masker, input, 1 + input.length % 5, &pieces);
    check_masked(secrets, buffer_text(&whole), whole.length);
    REQUIRE(whole.length == pieces.length);
    REQUIRE(memcmp(buffer_text(&whole), buffer_text(&pieces), whole.length) == 0);

    char *text = mem_strdup(input.text);
    masker_clean_shortened(masker, &text, true);
    check_masked(secrets, text, strlen(text));
    free(text);
    buffer_free(&whole);
    buffer_free(&pieces);
    masker_close(masker);
}

/* The input is two secrets and a stream. Neither secret may appear, however the stream is split. */
static void fuzz_masker(struct input input)
{
    struct env secrets = {0};
    for (const char *name = "AB"; *name; name++) {
        const char *secret = fuzz_line(&input);
        char *utf8 = text_repaired(secret, strlen(secret)); /* secrets arrive in JSON */
        env_set(&secrets, name, strlen(secret) <= SECRET_LIMIT ? utf8 : NULL);
        free(utf8);
    }
    check_masking(&secrets, MASKER_PLAIN, input);
    check_masking(&secrets, MASKER_XML, input);
    env_free(&secrets);
}

static bool have_one_origin(const char *a, const char *b)
{
    char *first = git_url_origin(a), *second = git_url_origin(b);
    bool same = text_equal(first, second);
    free(first);
    free(second);
    return same;
}

/*
 * The input is a repository's URL and a submodule's. A relative URL must not lead to another host.
 */
static void fuzz_git_url(struct input input)
{
    const char *base = fuzz_line(&input), *module = fuzz_line(&input);
    char *shown = git_url_public(base), *resolved = git_url_resolve(base, module);
    bool is_remote = git_url_is_plain(base) && git_url_transport(base) != GIT_LOCAL;
    REQUIRE(have_one_origin(base, shown));
    REQUIRE(!is_remote || !resolved || text_equal(resolved, module) ||
            have_one_origin(base, resolved));
    free(shown);
    free(resolved);
}

const struct target SECRET_TARGETS[] = {
    {"masker", fuzz_masker},
    {"git-url", fuzz_git_url},
    {0},
};
