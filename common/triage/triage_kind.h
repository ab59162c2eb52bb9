/* The categories into which triage sorts failures. */
#pragma once

/* The numbers are stored in the database. Add new ones, but never change existing ones. */
enum triage_kind {
    TRIAGE_OTHER = 0,
    TRIAGE_BYTE_ORDER = 1,
    TRIAGE_NAN = 2,
    TRIAGE_TOLERANCE = 3,
    TRIAGE_KERNEL_COMPILE = 4,
    TRIAGE_DRIVER_MISMATCH = 5,
    TRIAGE_OUT_OF_MEMORY = 6,
    TRIAGE_DEVICE_FAULT = 7,
    TRIAGE_MISSING_MODULE = 8,
    TRIAGE_CRASH = 9,
    TRIAGE_NO_DEVICE_SKIP = 10,
    /* These two come from a job's verdict, not from any text. */
    TRIAGE_TIMEOUT = 11,
    TRIAGE_EMPTY = 12,
};
extern const char *const TRIAGE_KIND_NAMES[];
