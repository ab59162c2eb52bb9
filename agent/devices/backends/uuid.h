/* Formats a device's 16-byte UUID in the usual 8-4-4-4-12 form. */
#pragma once

#include <stdbool.h>

#define UUID_BYTES 16
#define UUID_TEXT_SIZE 37

/* Returns false and empty text if all bytes are zero, which means that the device has no UUID. */
bool uuid_format(const unsigned char bytes[UUID_BYTES], char text[UUID_TEXT_SIZE]);
