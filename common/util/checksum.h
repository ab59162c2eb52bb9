/*
 * A checksum that detects accidental corruption, five times faster than the hash in digest.h. An
 * attacker can forge it, so never use it to identify content.
 *
 * The checksum is Poly1305 (RFC 8439) with the fixed key CHECKSUM_KEY, written as lower-case hex.
 * The key is part of the wire protocol and must not change.
 */
#pragma once

#include <sodium.h>
#include <stdbool.h>

#define CHECKSUM_KEY "ci-farm: a checksum and no proof"
#define CHECKSUM_LENGTH 32

struct checksum {
    char hex[CHECKSUM_LENGTH + 1];
};

/* Do not move or copy the state between checksum_start() and checksum_finish(). */
struct checksum_state {
    crypto_onetimeauth_state poly1305;
};

void checksum_start(struct checksum_state *state);
void checksum_add(struct checksum_state *state, const void *bytes, size_t length);
struct checksum checksum_finish(struct checksum_state *state);

struct checksum checksum_of(const void *bytes, size_t length);
bool checksum_is_valid(const char *text);
