/*
 * One device's sensor, read through `ci-probe sense` so that a driver that hangs stalls nothing
 * here. Its process starts at the first question and stays, since only an open sensor hears Xids.
 *
 * One that hangs or dies has a problem. It is tried again at doubling intervals, and until it
 * answers, questions are answered at once with nothing.
 */
#pragma once

#include "agent/health/device_monitor.h"

struct sensor;

/* reading is borrowed, and NULL if none came. The callback may close the sensor. */
typedef void sensor_answer(const json_t *reading, void *context);

/* device is from the inventory. If it has no sensor, each answer is NULL and no process starts. */
struct sensor *sensor_open(const struct ward_settings *settings, const json_t *device,
                           sensor_answer *answer, void *context);
void sensor_close(struct sensor *sensor);

/*
 * Answers once, later; a question that is still open stands for this one. A patient caller waits
 * even for the retry of a sensor that has a problem.
 */
void sensor_ask(struct sensor *sensor, bool patient);
bool sensor_owes_answer(const struct sensor *sensor);
/* Ends its process and any question, so that the card can be reset or its driver reloaded. */
void sensor_let_go(struct sensor *sensor);

bool sensor_exists(const struct sensor *sensor);
/* Such as "hung for 15s"; NULL while it works. */
const char *sensor_problem(const struct sensor *sensor);
