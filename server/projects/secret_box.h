/*
 * Seals text with XChaCha20-Poly1305 under a key that is kept beside the database and not in it, so
 * that a copy of the database gives nothing away.
 */
#pragma once

#include <sodium.h>

#include "common/util/error.h"

struct secret_box {
    unsigned char key[crypto_aead_xchacha20poly1305_ietf_KEYBYTES];
};

/* The text of a private file, which is filled with 256 random bits if it is absent; or NULL. */
char *secret_file_load_or_create(const char *path, struct error *error);

/* Makes the key file if it is absent. */
bool secret_box_open(struct secret_box *sealer, const char *key_path, struct error *error);
void secret_box_close(struct secret_box *sealer);

/* The label says whose value it is: a sealed text opens under its own label alone. */
char *secret_box_seal(const struct secret_box *sealer, const char *label, const char *text) NEVER_NULL;
/* For the caller to free. NULL if it is damaged, or was sealed under another key or label. */
char *secret_box_unseal(const struct secret_box *sealer, const char *label, const char *sealed);
