/* Hashes and random tokens, as lower-case hex. The hash is BLAKE2b-256 (`b2sum -l 256`). */
#pragma once

#include <sodium.h>
#include <stdbool.h>
#include <stdint.h>

#define DIGEST_LENGTH 64

struct digest {
    char hex[DIGEST_LENGTH + 1];
};

/*
 * An incremental hash. libsodium's state needs a stricter alignment than malloc gives, so the state
 * is placed at an aligned address inside `space`.
 */
struct hasher {
    unsigned char space[sizeof(crypto_generichash_state) + _Alignof(crypto_generichash_state)];
};

/* Initialises libsodium. Call it once in main, before any thread starts. */
void digest_init(void);

/* Do not move or copy a hasher between hasher_start() and hasher_finish(). */
void hasher_start(struct hasher *hasher);
void hasher_add(struct hasher *hasher, const void *bytes, size_t length);
struct digest hasher_finish(struct hasher *hasher);

struct digest digest_of(const void *bytes, size_t length);
/* Hashes an open file from its start. Sets errno on failure. */
bool digest_of_file(int fd, struct digest *digest);
bool digest_is_valid(const char *text);

/* Returns 256 random bits, for a token that cannot be guessed. */
struct digest digest_random(void);
