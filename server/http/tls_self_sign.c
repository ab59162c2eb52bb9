/* Creates a self-signed certificate for labs without a CA. Clients pin its public key. */
#include <gnutls/x509.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/util/units.h"
#include "server/http/tls.h"

#define NO_EXPIRY ((time_t)-1)

/* Writes pem to the file and frees it. result is the status of the GnuTLS call that made it. */
static bool save(const char *path, int result, gnutls_datum_t *pem, struct error *error)
{
    if (result < 0)
        return error_set(error, ERROR_SYSTEM, "cannot make %s: %s; remove tls.key to start afresh",
                         path, gnutls_strerror(result));
    char *text = mem_strndup((const char *)pem->data, pem->size);
    gnutls_free(pem->data);
    bool ok = file_replace(path, text, FILE_DURABLE, error);
    free(text);
    return ok;
}

/* Every client supports P-256, and its handshakes block the event loop far less than RSA's. */
static bool make_key(const char *path, struct error *error)
{
    gnutls_x509_privkey_t key = NULL;
    gnutls_datum_t pem = {0};
    int result = gnutls_x509_privkey_init(&key);
    if (result >= 0)
        result = gnutls_x509_privkey_generate(key, GNUTLS_PK_ECDSA,
                                              GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0);
    if (result >= 0)
        result = gnutls_x509_privkey_export2(key, GNUTLS_X509_FMT_PEM, &pem);
    gnutls_x509_privkey_deinit(key);
    return save(path, result, &pem, error);
}

/* A client that pins the key ignores these fields. Browsers and `curl --cacert` check them. */
static void set_certificate_fields(gnutls_x509_crt_t certificate)
{
    static const unsigned char loopback[] = {127, 0, 0, 1};
    static const char title[] = "ci-server", local[] = "localhost";
    unsigned char serial[16];
    char host[256] = "";
    randombytes_buf(serial, sizeof(serial));
    serial[0] = 1; /* a serial number must be positive */

    gnutls_x509_crt_set_version(certificate, 3);
    gnutls_x509_crt_set_serial(certificate, serial, sizeof(serial));
    gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, title,
                                  sizeof(title) - 1);
    gnutls_x509_crt_set_activation_time(certificate, time(NULL) - DAY / SECOND);
    gnutls_x509_crt_set_expiration_time(certificate, NO_EXPIRY);
    gnutls_x509_crt_set_basic_constraints(certificate, 0, -1);
    gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, 0);
    gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_DNSNAME, local, sizeof(local) - 1,
                                         GNUTLS_FSAN_APPEND);
    gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_IPADDRESS, loopback,
                                         sizeof(loopback), GNUTLS_FSAN_APPEND);
    if (gethostname(host, sizeof(host) - 1) == 0)
        gnutls_x509_crt_set_subject_alt_name(certificate, GNUTLS_SAN_DNSNAME, host,
                                             (unsigned)strlen(host), GNUTLS_FSAN_APPEND);
}

static bool make_certificate(const char *path, const struct buffer *key_text, struct error *error)
{
    gnutls_x509_privkey_t key = NULL;
    gnutls_x509_crt_t certificate = NULL;
    gnutls_datum_t pem = {(unsigned char *)buffer_text(key_text), (unsigned)key_text->length};
    int result = gnutls_x509_privkey_init(&key);
    if (result >= 0)
        result = gnutls_x509_privkey_import(key, &pem, GNUTLS_X509_FMT_PEM);
    if (result >= 0)
        result = gnutls_x509_crt_init(&certificate);
    if (result >= 0) {
        set_certificate_fields(certificate);
        result = gnutls_x509_crt_set_key(certificate, key);
    }
    if (result >= 0)
        result = gnutls_x509_crt_sign2(certificate, certificate, key, GNUTLS_DIG_SHA256, 0);
    if (result >= 0)
        result = gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_PEM, &pem);
    gnutls_x509_crt_deinit(certificate);
    gnutls_x509_privkey_deinit(key);
    return save(path, result, &pem, error);
}

bool tls_self_sign(const char *certificate_path, const char *key_path, struct error *error)
{
    if (!file_exists(key_path)) {
        unlink(certificate_path);
        if (!make_key(key_path, error))
            return false;
    }
    struct buffer key = {0};
    bool ok = file_exists(certificate_path) || (file_read(key_path, MIB, &key, error) &&
                                                make_certificate(certificate_path, &key, error));
    buffer_free(&key);
    return ok;
}
