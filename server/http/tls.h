/* The certificate and key that the listener shows. A process has one struct tls at most. */
#pragma once

#include "common/util/error.h"

struct tls;
struct MHD_OptionItem;

/* Both files are PEM. The first holds the server's certificate, then any that vouch for it. */
struct tls *tls_open(const char *certificate_path, const char *key_path, struct error *error);
/* Reads the files again, for new connections. If it fails, what was there stays in use. */
bool tls_reload(struct tls *tls, struct error *error);
/* After the listener has stopped. tls may be NULL. */
void tls_close(struct tls *tls);

/* "sha256//BASE64", of the public key, as curl's --pinnedpubkey takes it. */
const char *tls_fingerprint(const struct tls *tls);
/* For MHD_OPTION_ARRAY. */
struct MHD_OptionItem *tls_daemon_options(struct tls *tls);

/* Makes whichever of the two files is absent. The key, and so the fingerprint, is never replaced.
 */
bool tls_self_sign(const char *certificate_path, const char *key_path, struct error *error);
