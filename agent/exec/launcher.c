#include "agent/exec/launcher.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/exec/supervisor.h"
#include "agent/job/spool_owners.h"
#include "agent/os/process_tree.h"
#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/signals.h"
#include "common/util/units.h"

#define IDLE_LIMIT 250
#define ORPHAN_GRACE (2 * SECOND)
#define ORPHAN_PATIENCE (30 * SECOND)
#define ORPHAN_RECHECK 50
#define OPEN_FILES 10240 /* the most that every macOS grants */

struct member {
    int line; /* a socket, which brings it charges and dismisses it by closing */
    bool is_busy;
    struct charge charge; /* if it is */
    int registration;     /* likewise; see spool_owners.h */
    int64_t idle_since;
};

struct crew {
    int socket;          /* -1 once the agent has gone */
    int children;        /* readable when one has ended or stopped */
    int freed[2];        /* a pipe, to which a member writes its id when it can take another */
    struct map members;  /* by process id */
    struct vec idle;     /* those that are not dismissed; the first has waited longest */
    struct vec bereaved; /* former members, which died while busy */
    int64_t bereaved_at;
    struct rlimit open_files; /* as the agent had it, and so as jobs do */
};

static void relieve(struct member *member)
{
    if (member->is_busy) {
        file_close(&member->registration);
        charge_close(&member->charge);
    }
    member->is_busy = false;
}

static void dismiss(struct crew *crew, struct member *member)
{
    vec_remove(&crew->idle, member);
    file_close(&member->line);
}

static void free_member(void *entity)
{
    struct member *member = entity;
    relieve(member);
    file_close(&member->line);
    free(member);
}

static void free_bereaved(struct crew *crew)
{
    for (struct member *member; (member = vec_pop(&crew->bereaved));)
        free_member(member);
    vec_free(&crew->bereaved);
}

static void free_crew(struct crew *crew)
{
    file_close(&crew->socket);
    file_close(&crew->freed[0]);
    map_free(&crew->members, free_member);
    vec_free(&crew->idle);
    free_bereaved(crew);
}

/* A member's whole life. Returns its exit status. */
static int work(struct charge charge, int line, int freed)
{
    pid_t id = getpid();
    int children = supervisor_begin();
    enum shift_end end = supervise(&charge, children);
    while (end == SHIFT_CLEAN && file_write_all(freed, &id, sizeof(id)) &&
           charge_receive(line, &charge))
        end = supervise(&charge, children);
    return end == SHIFT_FAILED ? EXIT_NO_ANSWER : EXIT_PASSED;
}

/* NULL if the host cannot. */
static struct member *hire(struct crew *crew, const struct charge *charge)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return NULL;
    pid_t id = fork();
    if (id == 0) {
        free_crew(crew);
        close(ends[0]);
        setrlimit(RLIMIT_NOFILE, &crew->open_files);
        fcntl(ends[1], F_SETFD, FD_CLOEXEC);
        exit(work(*charge, ends[1], crew->freed[1]));
    }
    close(ends[1]);
    if (id < 0) {
        close(ends[0]);
        return NULL;
    }
    struct member *member = mem_alloc(sizeof(*member));
    member->line = ends[0];
    map_put_id(&crew->members, id, member);
    return member;
}

static void take_charge(struct crew *crew)
{
    struct charge charge;
    if (!charge_receive(crew->socket, &charge)) {
        file_close(&crew->socket);
        return;
    }
    struct member *member;
    while ((member = vec_pop(&crew->idle)) && !charge_send(member->line, &charge))
        dismiss(crew, member);
    member = member ? member : hire(crew, &charge);
    if (member) {
        member->is_busy = true;
        member->charge = charge;
        member->registration = spool_owner_register(charge.fds[CHARGE_FOLDER], SPOOL_LAUNCHER);
    } else { /* the agent sees a supervisor that ended without an outcome */
        charge_close(&charge);
    }
}

static void note_freed(struct crew *crew)
{
    for (pid_t id; read(crew->freed[0], &id, sizeof(id)) == sizeof(id);) {
        struct member *member = map_get_id(&crew->members, id);
        if (member) {
            relieve(member);
            member->idle_since = clock_monotonic();
            vec_push(&crew->idle, member);
        }
    }
}

static void reap(struct crew *crew)
{
    int status;
    signals_drain(crew->children);
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (WIFSTOPPED(status)) { /* a stopped supervisor would enforce no timeout */
            if (map_get_id(&crew->members, ended))
                kill(ended, SIGCONT);
            continue;
        }
        note_freed(crew); /* its last word, before another process can have its id */
        struct member *member = map_remove_id(&crew->members, ended);
        if (!member)
            continue;
        dismiss(crew, member);
        if (status == 0 || !member->is_busy) {
            free_member(member);
            continue;
        }
        vec_push(&crew->bereaved, member);
        crew->bereaved_at = clock_monotonic();
        process_tree_inherit(ended);
        process_tree_signal(SIGTERM, &crew->members);
    }
}

static void sweep_orphans(struct crew *crew)
{
    int64_t waited = clock_monotonic() - crew->bereaved_at;
    size_t left = process_tree_signal(waited > ORPHAN_GRACE ? SIGKILL : 0, &crew->members);
    if (!left || waited > ORPHAN_PATIENCE) {
        free_bereaved(crew);
        process_tree_forget();
    }
}

/* Returns the milliseconds until the next is due, or -1. */
static int dismiss_idle(struct crew *crew)
{
    while (crew->idle.count) {
        struct member *member = crew->idle.items[0];
        int64_t left = member->idle_since + IDLE_LIMIT - clock_monotonic();
        if (left > 0 && crew->socket >= 0)
            return (int)left;
        dismiss(crew, member);
    }
    return -1;
}

/* Each busy member takes five or six, of which a usual limit of 1,024 holds too few. */
static bool claim_descriptors(struct rlimit *before)
{
    if (getrlimit(RLIMIT_NOFILE, before) != 0)
        return false;
    rlim_t most = before->rlim_max < OPEN_FILES ? before->rlim_max : OPEN_FILES;
    if (most > before->rlim_cur)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, before->rlim_max});
    return true;
}

bool crew_serve(int socket)
{
    struct crew crew = {.socket = socket, .children = signals_watch_children()};
    if (crew.children < 0 || !file_open_pipe(crew.freed) || !claim_descriptors(&crew.open_files))
        return false;
    fcntl(crew.freed[0], F_SETFL, O_NONBLOCK);
    process_tree_adopt_orphans();

    while (crew.socket >= 0 || crew.members.count || crew.bereaved.count) {
        int timeout = dismiss_idle(&crew);
        struct pollfd fds[] = {
            {crew.freed[0], POLLIN}, {crew.children, POLLIN}, {crew.socket, POLLIN}};
        poll(fds, ARRAY_SIZE(fds), crew.bereaved.count ? ORPHAN_RECHECK : timeout);
        if (fds[0].revents)
            note_freed(&crew);
        if (fds[1].revents)
            reap(&crew);
        if (fds[2].revents)
            take_charge(&crew);
        if (crew.bereaved.count)
            sweep_orphans(&crew);
    }
    free_crew(&crew);
    return true;
}
