#include "server/projects/secret_box.h"

#include <stdlib.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/digest.h"

#define NONCE_LENGTH crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
#define OVERHEAD (NONCE_LENGTH + crypto_aead_xchacha20poly1305_ietf_ABYTES)
#define BASE64 sodium_base64_VARIANT_ORIGINAL

char *secret_file_load_or_create(const char *path, struct error *error)
{
    char *line = mem_printf("%s\n", digest_random().hex);
    bool exists = file_exists(path) || file_replace(path, line, FILE_DURABLE, error);
    free(line);
    return exists ? file_read_trimmed(path, error) : NULL;
}

bool secret_box_open(struct secret_box *box, const char *key_path, struct error *error)
{
    char *hex = secret_file_load_or_create(key_path, error);
    if (!hex)
        return false;
    bool ok = digest_is_valid(hex) &&
              sodium_hex2bin(box->key, sizeof(box->key), hex, DIGEST_LENGTH, NULL, NULL, NULL) == 0;
    sodium_memzero(hex, strlen(hex));
    free(hex);
    return ok || error_set(error, ERROR_INVALID,
                           "%s holds no key; restore it from a backup, or remove it and set every "
                           "secret again",
                           key_path);
}

void secret_box_close(struct secret_box *box)
{
    sodium_memzero(box->key, sizeof(box->key));
}

/* The result is base64 of a random nonce and the ciphertext. */
char *secret_box_encrypt(const struct secret_box *box, const char *label, const char *text)
{
    size_t length = strlen(text) + OVERHEAD;
    unsigned char *bytes = mem_alloc(length);
    randombytes_buf(bytes, NONCE_LENGTH);
    crypto_aead_xchacha20poly1305_ietf_encrypt(
        bytes + NONCE_LENGTH, NULL, (const unsigned char *)text, strlen(text),
        (const unsigned char *)label, strlen(label), NULL, bytes, box->key);
    size_t size = sodium_base64_encoded_len(length, BASE64);
    char *encrypted = sodium_bin2base64(mem_alloc(size), size, bytes, length, BASE64);
    free(bytes);
    return encrypted;
}

char *secret_box_decrypt(const struct secret_box *box, const char *label, const char *encrypted)
{
    size_t capacity = strlen(encrypted), length = 0;
    unsigned char *bytes = mem_alloc(capacity + 1);
    char *text = mem_alloc(capacity + 1);
    bool ok =
        sodium_base642bin(bytes, capacity, encrypted, capacity, NULL, &length, NULL, BASE64) == 0 &&
        length >= OVERHEAD &&
        crypto_aead_xchacha20poly1305_ietf_decrypt(
            (unsigned char *)text, NULL, NULL, bytes + NONCE_LENGTH, length - NONCE_LENGTH,
            (const unsigned char *)label, strlen(label), bytes, box->key) == 0;
    free(bytes);
    if (!ok)
        mem_replace(&text, NULL);
    return text;
}
