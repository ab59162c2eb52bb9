/*
 * Shows whether bytes were damaged on their way, at five times the speed of digest.h. It is no
 * proof against someone who chooses them, so never name anything by it.
 *
 * It is Poly1305 (RFC 8439), as lower-case hex, with the 32 bytes of CHECKSUM_KEY as its key.
 */
#pragma once

#include <sodium.h>
#include <stdbool.h>

#define CHECKSUM_KEY "ci-farm: a checksum and no proof"
#define CHECKSUM_LENGTH 32

struct checksum {
    char hex[CHECKSUM_LENGTH + 1];
};

/* It must not be moved between its start and its finish. */
struct checksum_state {
    crypto_onetimeauth_state state;
};

void checksum_start(struct checksum_state *summer);
void checksum_add(struct checksum_state *summer, const void *bytes, size_t length);
struct checksum checksum_finish(struct checksum_state *summer);

struct checksum checksum_of(const void *bytes, size_t length);
bool checksum_is_valid(const char *text);
