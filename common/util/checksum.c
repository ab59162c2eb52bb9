#include "common/util/checksum.h"

#include <string.h>

_Static_assert(sizeof(CHECKSUM_KEY) - 1 == crypto_onetimeauth_KEYBYTES, "the key's length");

void checksum_start(struct checksum_state *state)
{
    crypto_onetimeauth_init(&state->poly1305, (const unsigned char *)CHECKSUM_KEY);
}

void checksum_add(struct checksum_state *state, const void *bytes, size_t length)
{
    crypto_onetimeauth_update(&state->poly1305, bytes, length);
}

struct checksum checksum_finish(struct checksum_state *state)
{
    unsigned char bytes[crypto_onetimeauth_BYTES];
    struct checksum checksum;
    crypto_onetimeauth_final(&state->poly1305, bytes);
    sodium_bin2hex(checksum.hex, sizeof(checksum.hex), bytes, sizeof(bytes));
    return checksum;
}

struct checksum checksum_of(const void *bytes, size_t length)
{
    struct checksum_state state;
    checksum_start(&state);
    checksum_add(&state, bytes, length);
    return checksum_finish(&state);
}

bool checksum_is_valid(const char *text)
{
    return text && strspn(text, "0123456789abcdef") == CHECKSUM_LENGTH && !text[CHECKSUM_LENGTH];
}
