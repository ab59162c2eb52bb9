/* The tests that are one launch of one kernel: their input, their shape and their right answer. */
#pragma once

#include "agent/selftest/reference.h"
#include "agent/selftest/values.h"

/* What not every device has. */
enum feature { FEATURE_NONE, FEATURE_INT64, FEATURE_FP64, FEATURE_COUNT };

struct workload {
    const char *name;
    const char *kernel;
    reference_kernel *reference;
    enum feature needs;

    uint32_t count;  /* the kernel's third argument */
    uint32_t groups; /* 0 for as many as give each of count a work item */
    struct {
        enum value_type type;
        size_t count;
    } in, out;
    bool accumulates; /* the output must start as zeros */

    /* Turns random bits into the input; NULL where they serve as they are. */
    void (*shape)(struct values *in);
    /* A property of the output that tells more than a wrong value does; may be NULL. */
    bool (*check)(const struct values *out, struct error *error);

    /* The output for the seed 0, worked out elsewhere: one element, and a digest of all. */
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

/* Holds a device's output against the reference's. */
bool workload_check_output(const struct workload *workload, const struct values *in,
                    const struct values *out, struct error *error);
/* Holds the reference, as this host runs it, against the known answer. */
bool workload_test_host(const struct workload *workload, struct error *error);
