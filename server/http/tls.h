/* The server's TLS certificate and private key. A process can have only one struct tls. */
#pragma once

#include "common/util/error.h"

struct tls;
struct MHD_OptionItem;

/* Both files are PEM. The first has the server's certificate, followed by any intermediates. */
struct tls *tls_open(const char *certificate_path, const char *key_path, struct error *error);
/* Reloads the files for new connections. On failure the previous certificate stays in use. */
bool tls_reload(struct tls *tls, struct error *error);
/* Call this after the listener has stopped. tls may be NULL. */
void tls_close(struct tls *tls);

/* Returns the public key's hash as "sha256//BASE64", the format of curl's --pinnedpubkey. */
const char *tls_fingerprint(const struct tls *tls);
/* Returns the TLS options to pass to libmicrohttpd as an MHD_OPTION_ARRAY. */
struct MHD_OptionItem *tls_mhd_options(struct tls *tls);

/* Creates whichever file is missing. An existing key is kept, so the fingerprint is stable. */
bool tls_self_sign(const char *certificate_path, const char *key_path, struct error *error);
