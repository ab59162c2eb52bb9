#include "server/http/tls.h"

#include <gnutls/abstract.h>
#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <sodium.h>
#include <stdlib.h>
#include <time.h>

#include "common/os/file.h"
#include "common/os/log.h"
#include "common/util/units.h"

#define CHAIN_LIMIT 16
#define PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

struct key_pair {
    gnutls_pcert_st chain[CHAIN_LIMIT];
    unsigned length;
    gnutls_privkey_t key;
    char *fingerprint;
};

struct tls {
    char *certificate_path;
    char *key_path;
    /* The last pair is the current one. Older ones are kept, as a handshake may still use them. */
    struct vec pairs;
    struct MHD_OptionItem options[3];
};

/* GnuTLS passes no context to its callback, and libmicrohttpd uses the session's user pointer. */
static const struct tls *active_tls;

static void free_pair(struct key_pair *pair)
{
    for (unsigned i = 0; i < pair->length; i++)
        gnutls_pcert_deinit(&pair->chain[i]);
    gnutls_privkey_deinit(pair->key);
    free(pair->fingerprint);
    free(pair);
}

static gnutls_datum_t datum_of(const struct buffer *buffer)
{
    return (gnutls_datum_t){(unsigned char *)buffer_text(buffer), (unsigned)buffer->length};
}

static char *fingerprint_of(gnutls_pubkey_t key)
{
    gnutls_datum_t encoded = {0};
    unsigned char hash[crypto_hash_sha256_BYTES];
    char text[sodium_base64_ENCODED_LEN(sizeof(hash), sodium_base64_VARIANT_ORIGINAL)];
    if (gnutls_pubkey_export2(key, GNUTLS_X509_FMT_DER, &encoded) < 0)
        return NULL;
    crypto_hash_sha256(hash, encoded.data, encoded.size);
    gnutls_free(encoded.data);
    sodium_bin2base64(text, sizeof(text), hash, sizeof(hash), sodium_base64_VARIANT_ORIGINAL);
    return mem_printf("sha256//%s", text);
}

/* GnuTLS checks that a key matches a certificate only when it loads both into credentials. */
static int check_pair(const gnutls_datum_t *chain, const gnutls_datum_t *key)
{
    gnutls_certificate_credentials_t credentials;
    int result = gnutls_certificate_allocate_credentials(&credentials);
    if (result < 0)
        return result;
    result = gnutls_certificate_set_x509_key_mem(credentials, chain, key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(credentials);
    return result;
}

static void warn_if_expired(const struct tls *tls, gnutls_pcert_st *leaf)
{
    gnutls_x509_crt_t certificate;
    if (gnutls_pcert_export_x509(leaf, &certificate) < 0)
        return;
    time_t end = gnutls_x509_crt_get_expiration_time(certificate);
    if (end != -1 && end < time(NULL))
        log_warning("%s expired at %s, so clients will refuse it; renew it, and send SIGHUP",
                    tls->certificate_path, units_time(end * SECOND).text);
    gnutls_x509_crt_deinit(certificate);
}

static bool import_pair(const struct tls *tls, struct key_pair *pair, const gnutls_datum_t *chain,
                        const gnutls_datum_t *key, struct error *error)
{
    unsigned length = CHAIN_LIMIT;
    int result =
        gnutls_pcert_list_import_x509_raw(pair->chain, &length, chain, GNUTLS_X509_FMT_PEM, 0);
    if (result < 0 || !length)
        return error_set(error, ERROR_INVALID,
                         "%s holds no certificate that can be read (%s); give tls_cert a PEM file",
                         tls->certificate_path, gnutls_strerror(result));
    pair->length = length;

    result = gnutls_privkey_init(&pair->key);
    if (result >= 0)
        result = gnutls_privkey_import_x509_raw(pair->key, key, GNUTLS_X509_FMT_PEM, NULL, 0);
    if (result < 0)
        return error_set(error, ERROR_INVALID,
                         "%s holds no private key that can be read (%s); give tls_key a PEM file "
                         "with no passphrase",
                         tls->key_path, gnutls_strerror(result));

    pair->fingerprint = fingerprint_of(pair->chain[0].pubkey);
    if (!pair->fingerprint || check_pair(chain, key) < 0)
        return error_set(error, ERROR_INVALID,
                         "the key in %s is not that of the first certificate in %s; give a pair",
                         tls->key_path, tls->certificate_path);
    warn_if_expired(tls, pair->chain);
    return true;
}

bool tls_reload(struct tls *tls, struct error *error)
{
    struct buffer chain = {0}, key = {0};
    struct key_pair *pair = mem_alloc(sizeof(*pair));
    bool ok = (file_read(tls->certificate_path, MIB, &chain, error) &&
               file_read(tls->key_path, MIB, &key, error)) ||
              error_remedy(error, "fix tls_cert or tls_key");
    gnutls_datum_t chain_text = datum_of(&chain), key_text = datum_of(&key);
    ok = ok && import_pair(tls, pair, &chain_text, &key_text, error);
    if (ok)
        vec_push(&tls->pairs, pair);
    else
        free_pair(pair);
    buffer_free(&chain);
    buffer_free(&key);
    return ok;
}

struct tls *tls_open(const char *certificate_path, const char *key_path, struct error *error)
{
    struct tls *tls = mem_alloc(sizeof(*tls));
    tls->certificate_path = mem_strdup(certificate_path);
    tls->key_path = mem_strdup(key_path);
    if (tls_reload(tls, error))
        return tls;
    tls_close(tls);
    return NULL;
}

void tls_close(struct tls *tls)
{
    if (!tls)
        return;
    for (struct key_pair *pair; (pair = vec_pop(&tls->pairs));)
        free_pair(pair);
    vec_free(&tls->pairs);
    free(tls->certificate_path);
    free(tls->key_path);
    free(tls);
}

static struct key_pair *current_pair(const struct tls *tls)
{
    return tls->pairs.items[tls->pairs.count - 1];
}

const char *tls_fingerprint(const struct tls *tls)
{
    return current_pair(tls)->fingerprint;
}

static int on_certificate_request(gnutls_session_t session,
                                  const struct gnutls_cert_retr_st *request,
                                  gnutls_pcert_st **chain, unsigned *length,
                                  gnutls_ocsp_data_st **staples, unsigned *staple_count,
                                  gnutls_privkey_t *key, unsigned *flags)
{
    (void)session;
    (void)request;
    struct key_pair *pair = current_pair(active_tls);
    *chain = pair->chain;
    *length = pair->length;
    *key = pair->key;
    *staples = NULL;
    *staple_count = *flags = 0;
    return 0;
}

struct MHD_OptionItem *tls_mhd_options(struct tls *tls)
{
    active_tls = tls;
    tls->options[0] =
        (struct MHD_OptionItem){MHD_OPTION_HTTPS_CERT_CALLBACK2, 0, on_certificate_request};
    tls->options[1] = (struct MHD_OptionItem){MHD_OPTION_HTTPS_PRIORITIES, 0, PRIORITIES};
    return tls->options;
}
