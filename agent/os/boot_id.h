/* Tells one boot of this host from the next. Each system has a back end. */
#pragma once

/* For the caller to free; NULL if the system does not tell. */
char *boot_id(void);
