/*
 * Encrypts and authenticates text with XChaCha20-Poly1305. The key is in a file beside the
 * database, so a copy of the database alone reveals no secret.
 */
#pragma once

#include <sodium.h>

#include "common/util/error.h"

struct secret_box {
    unsigned char key[crypto_aead_xchacha20poly1305_ietf_KEYBYTES];
};

/*
 * Returns a private file's text, which the caller frees, or NULL on failure. If the file does not
 * exist, creates it with 256 random bits in hex.
 */
char *secret_file_load_or_create(const char *path, struct error *error);

/* Creates the key file if it does not exist. */
bool secret_box_open(struct secret_box *box, const char *key_path, struct error *error);
void secret_box_close(struct secret_box *box);

/* The label is authenticated, so the result can only be decrypted with the same label. */
char *secret_box_encrypt(const struct secret_box *box, const char *label,
                         const char *text) NEVER_NULL;
/* Returns NULL for damaged input, or the wrong key or label. The caller frees the result. */
char *secret_box_decrypt(const struct secret_box *box, const char *label, const char *encrypted);
