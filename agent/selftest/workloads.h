/*
 * A workload is a test that launches one kernel once. It defines the input, the size of the launch
 * and the expected output.
 */
#pragma once

#include "agent/devices/backends/runner.h"
#include "agent/selftest/reference.h"
#include "agent/selftest/values.h"

struct workload {
    const char *name;
    const char *kernel;
    reference_kernel *reference;
    enum feature needs;

    uint32_t count;  /* the kernel's third argument */
    uint32_t groups; /* the number of work groups; 0 means enough for count work items */
    struct {
        enum value_type type;
        size_t count;
    } in, out;
    bool accumulates; /* the output must start as zeros */

    /* Turns random bits into valid input. NULL if any bits are valid. */
    void (*prepare)(struct values *in);
    /* An optional check of the output, whose error explains more than a plain mismatch does. */
    bool (*check)(const struct values *out, struct error *error);

    /* The independently computed output for seed 0: one element, and a digest of all elements. */
    struct {
        size_t element;
        uint64_t bits;
        uint64_t digest;
    } known;
};

/* Ends with a zeroed entry. */
extern const struct workload WORKLOADS[];
extern const struct workload CANARY_WORKLOAD;

struct values workload_input(const struct workload *workload, uint64_t seed);
struct values workload_answer(const struct workload *workload, const struct values *in);

/* Compares a device's output with that of the reference implementation. */
bool workload_check_output(const struct workload *workload, const struct values *in,
                           const struct values *out, struct error *error);
/* Runs the reference implementation on this host, and compares it with the known output. */
bool workload_test_host(const struct workload *workload, struct error *error);
