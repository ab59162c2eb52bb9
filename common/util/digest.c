#include "common/util/digest.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void digest_init(void)
{
    if (sodium_init() < 0) {
        fputs("libsodium cannot start\n", stderr);
        abort();
    }
}

static struct digest to_hex(const unsigned char bytes[DIGEST_LENGTH / 2])
{
    struct digest digest;
    sodium_bin2hex(digest.hex, sizeof(digest.hex), bytes, DIGEST_LENGTH / 2);
    return digest;
}

static crypto_generichash_state *state_of(struct hasher *hasher)
{
    size_t padding = -(uintptr_t)hasher->space % _Alignof(crypto_generichash_state);
    return (crypto_generichash_state *)(hasher->space + padding);
}

void hasher_start(struct hasher *hasher)
{
    crypto_generichash_init(state_of(hasher), NULL, 0, DIGEST_LENGTH / 2);
}

void hasher_add(struct hasher *hasher, const void *bytes, size_t length)
{
    crypto_generichash_update(state_of(hasher), bytes, length);
}

struct digest hasher_finish(struct hasher *hasher)
{
    unsigned char bytes[DIGEST_LENGTH / 2];
    crypto_generichash_final(state_of(hasher), bytes, sizeof(bytes));
    return to_hex(bytes);
}

struct digest digest_of(const void *bytes, size_t length)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, bytes, length);
    return hasher_finish(&hasher);
}

bool digest_of_file(int fd, struct digest *digest)
{
    struct hasher hasher;
    hasher_start(&hasher);
    char chunk[65536];
    off_t offset = 0;
    for (ssize_t count; (count = pread(fd, chunk, sizeof(chunk), offset)) != 0;) {
        if (count < 0 && errno != EINTR)
            return false;
        if (count > 0) {
            hasher_add(&hasher, chunk, (size_t)count);
            offset += count;
        }
    }
    *digest = hasher_finish(&hasher);
    return true;
}

bool digest_is_valid(const char *text)
{
    return text && strspn(text, "0123456789abcdef") == DIGEST_LENGTH && !text[DIGEST_LENGTH];
}

struct digest digest_random(void)
{
    unsigned char bytes[DIGEST_LENGTH / 2];
    randombytes_buf(bytes, sizeof(bytes));
    return to_hex(bytes);
}
