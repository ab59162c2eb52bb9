/* An attempt as it is handed on: from the agent to the launcher, and from there to a supervisor. */
#pragma once

#include <stdbool.h>

enum charge_part {
    CHARGE_WAKE,    /* the spool's FIFO of that name, for writing */
    CHARGE_CONTROL, /* the other one */
    CHARGE_FOLDER,  /* the spool, locked */
    CHARGE_POUCH,   /* see secrets_fd.h; -1 for a job that has none */
    CHARGE_PARTS,
};

struct charge {
    int fds[CHARGE_PARTS];
};

/* As one byte with the descriptors attached. They stay open here. On failure errno says why. */
bool charge_send(int socket, const struct charge *charge);
/* Waits for one. Returns false once the other end has gone. */
bool charge_receive(int socket, struct charge *charge);
/* In the order above: once the lock is free, so are the FIFOs. */
void charge_close(struct charge *charge);
