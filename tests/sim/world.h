/*
 * A whole farm in one process, on a clock of whole seconds, decided by one seed. The scheduler, the
 * store and the agents' cores are the product's; this stands in for HTTP, processes and crashes.
 */
#pragma once

#include "agent/job/attempt_state.h"
#include "common/util/units.h"
#include "server/db/store.h"

#define AGENT_COUNT 3
#define HOLD (5 * SECOND)
#define LEASE (2 * HOLD)

enum message_kind { POLL, DESIRED_STATE, REPLACED, FINISH, SETTLED };

struct message {
    enum message_kind kind;
    int agent;
    int64_t start; /* of the agent: an answer reaches only the process that asked */
    int64_t sequence;
    json_t *body;
    int64_t due;
};

struct agent {
    int index;
    struct attempt_table attempt_table;
    struct map launched; /* tokens, unless their spool was lost */
    struct map lost;     /* those */
    int64_t start;
    int64_t sequence;
    int64_t next_poll;
    int64_t down_until;
    int64_t cut_until;
    int driver;
    bool has_sick_card;
    bool server_has_inventory;
};

struct server {
    struct scheduler *scheduler;
    struct store *store;
    int64_t starts;
    /* While it is doomed nothing is committed or answered, as in the moments before a crash. */
    int64_t dies_at;
    char *committed;                    /* its state when the doom began */
    struct message parked[AGENT_COUNT]; /* with a start of 0 where there is none */
};

struct world {
    uint64_t seed;
    uint64_t random;
    int64_t now;
    int64_t launches;
    bool stormy;
    bool traced;
    uv_loop_t *loop;
    struct vec network;
    struct server server;
    struct agent agents[AGENT_COUNT];
    struct map open_runs; /* acknowledged, and not yet committed as done */
    struct map verdicts;  /* committed, by job */
    struct map accepted;  /* jobs whose result was committed */
};

/* main.c */
int64_t pick(struct world *world, int64_t count);
bool one_in(struct world *world, int64_t count);
void trace(const struct world *world, const char *format, ...) PRINTF_LIKE(2);
void require(const struct world *world, bool holds, const char *format, ...) PRINTF_LIKE(3);
/* Takes the body over. The message may be lost, doubled or late. */
void network_send(struct world *world, struct message message);

/* agent.c */
void agent_tick(struct world *world, struct agent *agent);
void agent_receive(struct world *world, struct agent *agent, const struct message *message);
void agent_crash(struct world *world, struct agent *agent, bool with_its_host);
void agent_free(struct agent *agent);

/* server.c */
void server_begin(struct world *world);
void server_tick(struct world *world);
void server_receive(struct world *world, const struct message *message);
void server_submit(struct world *world, const char *job_file, bool watched);
void server_settle(struct world *world);
void server_doom(struct world *world, int64_t delay);
void server_end(struct world *world);

/* audit.c */
/* All that must survive a crash, as text for the caller to free. */
char *audit_describe(const struct scheduler *scheduler);
/* Before the scheduler's effects are cleared; committed says whether they will reach the disk. */
void audit_effects(struct world *world, bool committed);
void audit_accept(struct world *world, const struct job *job);
/* Once all is committed. Leaves the database empty. */
void audit_database(struct world *world);
