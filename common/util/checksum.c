#include "common/util/checksum.h"

#include <string.h>

_Static_assert(sizeof(CHECKSUM_KEY) - 1 == crypto_onetimeauth_KEYBYTES, "the key's length");

void summer_start(struct summer *summer)
{
    crypto_onetimeauth_init(&summer->state, (const unsigned char *)CHECKSUM_KEY);
}

void summer_add(struct summer *summer, const void *bytes, size_t length)
{
    crypto_onetimeauth_update(&summer->state, bytes, length);
}

struct checksum summer_finish(struct summer *summer)
{
    unsigned char bytes[crypto_onetimeauth_BYTES];
    struct checksum checksum;
    crypto_onetimeauth_final(&summer->state, bytes);
    sodium_bin2hex(checksum.hex, sizeof(checksum.hex), bytes, sizeof(bytes));
    return checksum;
}

struct checksum checksum_of(const void *bytes, size_t length)
{
    struct summer summer;
    summer_start(&summer);
    summer_add(&summer, bytes, length);
    return summer_finish(&summer);
}

bool checksum_is_valid(const char *text)
{
    return text && strspn(text, "0123456789abcdef") == CHECKSUM_LENGTH && !text[CHECKSUM_LENGTH];
}
