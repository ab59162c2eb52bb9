#include "common/client/trust.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/text.h"

#define PIN_PREFIX "sha256//"

void trust_add(struct trust *trust, const struct trust *other)
{
    if (!trust->ca)
        trust->ca = mem_strdup(other->ca);
    if (!trust->fingerprint)
        trust->fingerprint = mem_strdup(other->fingerprint);
    trust->allow_http |= other->allow_http;
}

static char *trimmed_getenv(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? text_trimmed(value, strlen(value)) : NULL;
}

void trust_add_environment(struct trust *trust)
{
    char *allow_http = trimmed_getenv("CI_FARM_ALLOW_HTTP");
    struct trust given = {trimmed_getenv("CI_FARM_CA"), trimmed_getenv("CI_FARM_FINGERPRINT"),
                          text_equal(allow_http, "1") || text_equal(allow_http, "true")};
    trust_add(trust, &given);
    trust_free(&given);
    free(allow_http);
}

void trust_free(struct trust *trust)
{
    free(trust->ca);
    free(trust->fingerprint);
    *trust = (struct trust){0};
}

/* libcurl would treat any other text as the name of a file. */
static bool is_pin(const char *text)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    size_t length = 0;
    if (!text_starts_with(text, PIN_PREFIX))
        return false;
    text += strlen(PIN_PREFIX);
    return sodium_base642bin(hash, sizeof(hash), text, strlen(text), NULL, &length, NULL,
                             sodium_base64_VARIANT_ORIGINAL) == 0 &&
           length == sizeof(hash);
}

static bool can_apply(const struct trust *trust)
{
    CURL *trial = mem_check(curl_easy_init());
    bool ok = trust_apply(trust, trial);
    curl_easy_cleanup(trial);
    return ok;
}

bool trust_check(const struct trust *trust, const char *url, struct error *error)
{
    if (!text_starts_with(url, "https://")) {
        if (trust->fingerprint)
            return error_set(error, ERROR_INVALID,
                             "%s is plain HTTP, so no fingerprint can be checked; use https://",
                             url);
        return trust->allow_http || web_url_is_loopback(url) ||
               error_set(error, ERROR_INVALID,
                         "%s would get tokens unencrypted; use https://, or on a network that you "
                         "trust give --allow-http to ci-agent or 'ci-farm login', or set "
                         "CI_FARM_ALLOW_HTTP=1",
                         url);
    }
    if (trust->fingerprint && !is_pin(trust->fingerprint))
        return error_set(error, ERROR_INVALID,
                         "'%.60s' is no fingerprint; copy the whole of the file 'fingerprint' in "
                         "the server's data directory, which starts " PIN_PREFIX,
                         trust->fingerprint);
    if (trust->ca && access(trust->ca, R_OK) != 0) {
        error_errno(error, "cannot read the authority's certificate %s", trust->ca);
        error->code = ERROR_INVALID;
        return error_remedy(error, "fix --ca or CI_FARM_CA");
    }
    return can_apply(trust) ||
           error_set(error, ERROR_INVALID,
                     "this libcurl cannot check a fingerprint or an authority of your own; install "
                     "one that is built with OpenSSL or GnuTLS");
}

bool trust_apply(const struct trust *trust, CURL *transfer)
{
    if (trust->fingerprint &&
        curl_easy_setopt(transfer, CURLOPT_PINNEDPUBLICKEY, trust->fingerprint) != CURLE_OK)
        return false;
    if (trust->ca) {
        curl_easy_setopt(transfer, CURLOPT_CAPATH, NULL);
        return curl_easy_setopt(transfer, CURLOPT_CAINFO, trust->ca) == CURLE_OK;
    }
    /* libcurl still checks the pin, which identifies the server better than a name or a CA does. */
    if (trust->fingerprint) {
        curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    return true;
}

bool trust_explain(const char *url, CURLcode result, const char *cause, struct error *error)
{
    if (result == CURLE_SSL_PINNEDPUBKEYNOTMATCH)
        error_set(error, ERROR_REFUSED,
                  "the key of %s does not have the fingerprint that was given, so nothing was "
                  "sent; compare it with the file 'fingerprint' in the server's data directory",
                  url);
    else if (result == CURLE_PEER_FAILED_VERIFICATION)
        error_set(error, ERROR_REFUSED,
                  "cannot verify the certificate of %s (%s), so nothing was sent; give --ca or "
                  "--fingerprint to ci-agent or 'ci-farm login', or set CI_FARM_CA or "
                  "CI_FARM_FINGERPRINT",
                  url, cause);
    else if (result == CURLE_SSL_CACERT_BADFILE)
        error_set(error, ERROR_REFUSED,
                  "cannot verify %s (%s); give --ca or CI_FARM_CA a certificate in PEM form", url,
                  cause);
    else
        return false;
    return true;
}
