/*
 * Seals text with XChaCha20-Poly1305 under a key that is kept beside the database and not in it, so
 * that a copy of the database gives nothing away.
 */
#pragma once

#include <sodium.h>

#include "common/util/error.h"

struct sealer {
    unsigned char key[crypto_aead_xchacha20poly1305_ietf_KEYBYTES];
};

/* The text of a private file, which is filled with 256 random bits if it is absent; or NULL. */
char *sealer_keep_file(const char *path, struct error *error);

/* Makes the key file if it is absent. */
bool sealer_open(struct sealer *sealer, const char *key_path, struct error *error);
void sealer_close(struct sealer *sealer);

/* The label says whose value it is: a sealed text opens under its own label alone. */
char *sealer_seal(const struct sealer *sealer, const char *label, const char *text) NEVER_NULL;
/* For the caller to free. NULL if it is damaged, or was sealed under another key or label. */
char *sealer_unseal(const struct sealer *sealer, const char *label, const char *sealed);
