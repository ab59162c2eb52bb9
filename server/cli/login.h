/* The login says which server ci-farm uses, with which token, and how to verify the server. */
#pragma once

#include "common/client/trust.h"

struct login {
    char *url;
    char *token; /* may be NULL, since a public farm needs no token for reading */
    char *data;  /* the data directory, if `ci-farm up` saved this login */
    struct trust trust;
};

/* The caller must call login_free() after these two functions, even if they fail. */

/* Loads the saved login. All fields are NULL if there is none. */
bool login_load(struct login *login, struct error *error);
/*
 * Loads the saved login, and overrides it with the CI_FARM_* variables. The saved token and trust
 * settings are used only for the server that they were saved for.
 */
bool login_resolve(struct login *login, struct error *error);

bool login_save(const struct login *login, struct error *error);
void login_free(struct login *login);
